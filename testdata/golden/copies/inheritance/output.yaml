---
# Source: chart/templates/secret.yaml
apiVersion: v1
kind: Secret
metadata:
  name: db
  namespace: apps
  labels:
    app.kubernetes.io/version: "1.0"
    helm.sh/chart: chart-1.0.0
    team: storage
    grafana_datasource: "1"
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
    reflector.v1.k8s.emberstack.com/reflection-allowed: "true"
    keyturn.dev/current: db-cefc053500
stringData:
  password: hunter2
---
# Source: chart/templates/secret.yaml
apiVersion: v1
kind: Secret
metadata:
  name: db-cefc053500
  namespace: apps
  labels:
    app.kubernetes.io/version: "1.0"
    helm.sh/chart: chart-1.0.0
    team: storage
    keyturn.dev/pinned: "true"
  annotations:
    keyturn.dev/source: db
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-wave: "-1"
immutable: true
type: Opaque
data:
  password: aHVudGVyMg==
---
# Source: chart/templates/web.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db-cefc053500
