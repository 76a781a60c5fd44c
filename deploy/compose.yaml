# Build and load the image as docs/deploy.md says. Set NATS_PASSWORD to letters and digits, and run:
#   docker compose -f deploy/compose.yaml up
#   export VOLLEY_NATS=nats://volley:$NATS_PASSWORD@127.0.0.1:4222
#   worker send examples/penguins.csv --subject volley.bills.in
# The dashboard is at http://127.0.0.1:3000
name: volley

services:
  nats:
    image: nats:2.15
    command: [--config, /etc/nats.conf]
    configs: [{source: nats, target: /etc/nats.conf}]
    ports: ["127.0.0.1:4222:4222"]
    volumes: ["streams:/data"]

  mlserver:
    image: seldonio/mlserver:1.7.1-slim
    volumes: ["./model:/mnt/models:ro"]

  worker:
    image: volley:latest
    pull_policy: never
    read_only: true
    command: [run, --config, /etc/volley.yaml]
    configs: [{source: volley, target: /etc/volley.yaml}]
    environment: {VOLLEY_NATS: "nats://volley:${NATS_PASSWORD:?choose one}@nats:4222"}
    depends_on: [nats, mlserver]
    deploy: {replicas: 2}
    restart: on-failure
    stop_grace_period: 30s

  prometheus:
    image: prom/prometheus:v2.53.4
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro"]

  grafana:
    image: grafana/grafana:11.6.0
    environment: {GF_AUTH_ANONYMOUS_ENABLED: "true", GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboard.json}
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/dashboard.json:/etc/grafana/dashboard.json:ro
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/volley.yaml:ro

configs:
  nats:
    content: |
      jetstream {store_dir: /data, sync_interval: always}
      authorization {user: volley, password: "${NATS_PASSWORD:?choose one}"}
  volley:
    content: |
      listen: 0.0.0.0:9464
      model: grpc://mlserver:8081/bills
      features: [bill_length_mm, bill_depth_mm]
      keep: [id]

volumes:
  streams:
