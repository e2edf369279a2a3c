image:
  # Required. Build deploy/Dockerfile and push it to a registry of your own.
  repository: ""
  tag: "" # default: the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

secret:
  # A Secret that you create, with the keys database.url and api.token.
  name: linkcast
  # Its further keys. kafka.password sets that setting; others, such as ca.pem, are only mounted,
  # under /run/credentials.
  extraKeys: []

# linkcast.toml. It goes in a ConfigMap, so put no secret here.
config: |
  [kafka]
  brokers = "kafka:9092"

# Sized for 2,000 links: see docs/deploy.md. A role with no replicas is left out.
roles:
  ingest:
    replicas: 2
    resources:
      requests: {cpu: 500m, memory: 512Mi}
      limits: {memory: 1Gi}
  scheduler:
    # One leads and trains; the other stands by.
    replicas: 2
    resources:
      requests: {cpu: "2", memory: 4Gi}
      limits: {memory: 8Gi}
  api:
    replicas: 2
    resources:
      requests: {cpu: 500m, memory: 3Gi}
      limits: {memory: 4Gi}

service:
  type: ClusterIP
  port: 8780

# For the Prometheus Operator. Pods also carry the prometheus.io annotations.
podMonitor:
  enabled: false
  labels: {}

env: []
nodeSelector: {}
tolerations: []
