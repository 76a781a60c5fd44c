groups:
  - name: volley
    rules:
      - alert: VolleyHasNoWorker
        expr: (count(volley_up) or vector(0)) == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No pipeline reports metrics; see the workers' logs and /readyz"}

      # It ends by itself a day after a pipeline was retired.
      - alert: VolleyPipelineHasNoWorker
        expr: max by (pipeline) (max_over_time(volley_up[1d]) * 0 + 1) unless on (pipeline) volley_up
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No worker of {{ $labels.pipeline }} reports metrics any more"}

      - alert: VolleyIsBlocked
        expr: min by (pipeline, component) (volley_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.pipeline }} waits for its {{ $labels.component }}; worker status says why"}

      # A worker may find a loss as it starts, before its first sample.
      - alert: VolleyHasLostInput
        expr: sum by (pipeline) (volley_lost_messages_total - (volley_lost_messages_total offset 1h or volley_lost_messages_total * 0)) > 0
        labels: {severity: critical}
        annotations: {summary: "The broker has removed input of {{ $labels.pipeline }} unscored; worker status says which"}

      - alert: VolleyFallsBehind
        expr: max by (pipeline) (delta(volley_consumer_lag[10m])) > 1000
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The backlog of {{ $labels.pipeline }} keeps growing"}

      - alert: VolleyRowsFail
        expr: sum by (pipeline) (rate(volley_rows_total{outcome="failed"}[5m])) / sum by (pipeline) (rate(volley_rows_total[5m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Over 1% of the rows of {{ $labels.pipeline }} fail; see worker dead-letters list"}

      # Unreadable messages have no rows, and show only here.
      - alert: VolleyHasDeadLetters
        expr: sum by (pipeline) (increase(volley_dead_letters_total[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.pipeline }} has new dead letters; see worker dead-letters list"}

      - alert: VolleyNullsJump
        expr: >-
          sum by (pipeline, feature) (rate(volley_nulls_total[10m])) / on (pipeline) group_left sum by (pipeline) (rate(volley_rows_total[10m]))
          - sum by (pipeline, feature) (rate(volley_nulls_total[6h])) / on (pipeline) group_left sum by (pipeline) (rate(volley_rows_total[6h]))
          > 0.2
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.feature }} of {{ $labels.pipeline }} is null far more often than usual; check what produces it"}

      - alert: VolleyFeatureIsAllNull
        expr: max by (pipeline) (volley_feature_problems{kind="null"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A feature of {{ $labels.pipeline }} is null in every recent row; worker status says which"}

      # It needs --baseline, and follows the worker's --max-drift.
      - alert: VolleyDrifts
        expr: max by (pipeline) (volley_feature_problems{kind="drift"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "The rows of {{ $labels.pipeline }} have drifted from the baseline; worker status says where"}
