apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    keyturn.dev/current: db-9701402c05
stringData:
  port: 5432
---
apiVersion: v1
kind: Secret
metadata:
  name: db-9701402c05
  labels:
    keyturn.dev/pinned: "true"
  annotations:
    keyturn.dev/source: db
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
immutable: true
type: Opaque
data:
  port: NTQzMg==
---
apiVersion: v1
kind: Secret
metadata:
  name: keys
  annotations:
    keyturn.dev/current: keys-2501f7ac2e
stringData:
  on: air
---
apiVersion: v1
kind: Secret
metadata:
  name: keys-2501f7ac2e
  labels:
    keyturn.dev/pinned: "true"
  annotations:
    keyturn.dev/source: keys
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
immutable: true
type: Opaque
data:
  "true": YWly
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
        - secretRef:
            name: db-9701402c05
        - secretRef:
            name: keys-2501f7ac2e
