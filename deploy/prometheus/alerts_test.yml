# promtool test rules deploy/prometheus/alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: A healthy pipeline with steady nulls raises nothing
    interval: 1m
    input_series:
      - {series: 'volley_dead_letters_total{pipeline="p"}', values: 3+0x60}
      - {series: 'volley_up{pipeline="p",component="model"}', values: 1+0x30 0 1+0x29}
      - {series: 'volley_consumer_lag{pipeline="p"}', values: 900000-1000x60}
      - {series: 'volley_rows_total{pipeline="p",outcome="scored"}', values: 0+1000x60}
      - {series: 'volley_rows_total{pipeline="p",outcome="failed"}', values: 0+1x60}
      - {series: 'volley_nulls_total{pipeline="p",feature="f"}', values: 0+500x60}
      - {series: 'volley_feature_problems{pipeline="p",kind="drift"}', values: 0+0x20 1+0x10 0+0x30}
    promql_expr_test:
      - {expr: 'max_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 60m, exp_samples: []}

  - name: Each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'volley_up{pipeline="p",component="model"}', values: 1+0x190 0+0x30}
      - {series: 'volley_up{pipeline="gone",component="model"}', values: 1+0x100}
      - {series: 'volley_dead_letters_total{pipeline="p"}', values: 0+0x205 1+0x15}
      - {series: 'volley_consumer_lag{pipeline="p"}', values: 0+500x220}
      - {series: 'volley_lost_messages_total{pipeline="p"}', values: _x200 7+0x20}
      - {series: 'volley_lost_messages_total{pipeline="long ago"}', values: 7+0x220}
      - {series: 'volley_rows_total{pipeline="p",outcome="scored"}', values: 0+950x220}
      - {series: 'volley_rows_total{pipeline="p",outcome="failed"}', values: 0+50x220}
      - {series: 'volley_nulls_total{pipeline="p",feature="f"}', values: 0+0x180 900+900x40}
      - {series: 'volley_feature_problems{pipeline="p",kind="null"}', values: 0+0x180 1+0x40}
      - {series: 'volley_feature_problems{pipeline="p",kind="drift"}', values: 0+0x170 2+0x50}
    promql_expr_test:
      - expr: sum without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 210m
        exp_samples:
          - {labels: '{alertname="VolleyPipelineHasNoWorker",pipeline="gone"}', value: 1}
          - {labels: '{alertname="VolleyHasDeadLetters",pipeline="p"}', value: 1}
          - {labels: '{alertname="VolleyHasLostInput",pipeline="p"}', value: 1}
          - {labels: '{alertname="VolleyIsBlocked",pipeline="p",component="model"}', value: 1}
          - {labels: '{alertname="VolleyFallsBehind",pipeline="p"}', value: 1}
          - {labels: '{alertname="VolleyRowsFail",pipeline="p"}', value: 1}
          - {labels: '{alertname="VolleyNullsJump",pipeline="p",feature="f"}', value: 1}
          - {labels: '{alertname="VolleyFeatureIsAllNull",pipeline="p"}', value: 1}
          - {labels: '{alertname="VolleyDrifts",pipeline="p"}', value: 1}

  - name: No worker at all
    promql_expr_test:
      - expr: sum without (alertstate, severity) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="VolleyHasNoWorker"}', value: 1}]
