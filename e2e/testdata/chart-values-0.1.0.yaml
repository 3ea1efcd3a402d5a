image:
  # Required. Build deploy/Dockerfile, and push it where the cluster can pull it.
  repository: ""
  # Default: the chart's appVersion. A digest wins over the tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The namespaces to serve, each through a Role. Empty: all, through a ClusterRole.
namespaces: []

# Log what would be done. The controller gets no right to write in those namespaces.
dryRun: false

sync:
  debounce: 5s
  maxInFlight: 5
  rollTimeout: 10m
  loopLimit: 5
  loopWindow: 2m

gc:
  enabled: true
  minAge: 1h
  grace: 10m
  ignoreHistory: false
  # Hold a finalizer on the copies that pods are using.
  protect: false

resync: 30m
warnAfter: 5m

log:
  level: info
  format: json

rbac:
  create: true
  # Custom kinds that read pinned Secrets. gc keeps a copy whose consumer it cannot read.
  #   - {apiGroup: argoproj.io, resources: [rollouts]}
  consumers: []

serviceAccount:
  create: true
  # Default: the name of the Deployment.
  name: ""
  annotations: {}

metrics:
  # Needs the Prometheus operator.
  podMonitor:
    enabled: false
    labels: {}

# One leads, and the others stand by.
replicas: 1

resources:
  requests:
    cpu: 20m
    memory: 64Mi
  limits:
    memory: 512Mi

# On OpenShift, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault

podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
