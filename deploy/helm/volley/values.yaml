# Build it with deploy/release, and push it where your cluster can pull it.
image: volley:latest
imagePullSecrets: []
replicas: 2

# The worker's config file. The chart sets listen, drain_timeout and nats_creds.
# Helm merges yours into these, so they hold no example. Add a model, or a list of pipelines:
#   model: grpc://triton:8001/fraud
#   name: fraud
config:
  nats: nats://nats:4222
  memory: 512MiB

# How long held messages are worked on after SIGTERM. The pod gets ten seconds more.
drainSeconds: 20

# Names of Secrets that you create. They never pass through Helm's values.
secrets:
  # Its keys become variables, such as VOLLEY_NATS, VOLLEY_HEADER, VOLLEY_SINK or AWS_SECRET_ACCESS_KEY.
  env: ""
  # Its key user.creds is a NATS credentials file.
  natsCreds: ""

# More variables, such as OTEL_EXPORTER_OTLP_ENDPOINT.
env: {}
# For a model folder, or certificates.
volumes: []
volumeMounts: []
serviceAccountName: ""

# Leave room above config.memory for a model that runs in process.
resources:
  requests: {cpu: 500m, memory: 256Mi}
  limits: {memory: 768Mi}

nodeSelector: {}
tolerations: []

# How many workers a node's drain may stop at once.
disruptionBudget:
  enabled: true
  maxUnavailable: 1

# For the Prometheus operator. The labels are those that your Prometheus selects by.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

keda:
  enabled: false
  # A worker creates the consumer that KEDA reads, so keep at least one.
  minReplicas: 1
  maxReplicas: 8
  # KEDA runs in a namespace of its own, so a host with no dot is given this release's.
  monitoringEndpoint: nats:8222
  account: $G
  # By default the stream that a worker creates for each pipeline's name.
  stream: ""
  # Messages for each worker. The lag includes those that workers hold, so stay above one's volley_held_messages.
  lagThreshold: 10000
