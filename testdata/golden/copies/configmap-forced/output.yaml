apiVersion: v1
kind: ConfigMap
metadata:
  name: db
  annotations:
    keyturn.dev/pin: "true"
    kustomize.toolkit.fluxcd.io/substitute: disabled
    keyturn.dev/current: db-53ff0796a2
data:
  run.sh: echo ${HOME}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: db-53ff0796a2
  labels:
    keyturn.dev/pinned: "true"
  annotations:
    keyturn.dev/source: db
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
    kustomize.toolkit.fluxcd.io/substitute: disabled
immutable: true
data:
  run.sh: "echo ${HOME}"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: plain
data:
  mode: ro
---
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
        - configMapRef:
            name: db-53ff0796a2
        - configMapRef:
            name: plain
        - configMapRef:
            name: elsewhere
