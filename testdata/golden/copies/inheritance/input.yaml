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
stringData:
  password: hunter2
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
            name: db
