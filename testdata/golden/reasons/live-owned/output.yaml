apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    kustomize.toolkit.fluxcd.io/ssa: IfNotPresent
stringData:
  password: hunter2
---
apiVersion: v1
kind: Secret
metadata:
  name: paused
  labels:
    kustomize.toolkit.fluxcd.io/reconcile: disabled
stringData:
  password: hunter2
---
apiVersion: v1
kind: Secret
metadata:
  name: overridden
  annotations:
    kustomize.toolkit.fluxcd.io/ssa: Override
    keyturn.dev/current: overridden-6082d2b378
stringData:
  password: hunter2
---
apiVersion: v1
kind: Secret
metadata:
  name: overridden-6082d2b378
  labels:
    keyturn.dev/pinned: "true"
  annotations:
    keyturn.dev/source: overridden
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
immutable: true
type: Opaque
data:
  password: aHVudGVyMg==
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    keyturn.dev/follow: secret/db,secret/paused
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db
        - secretRef:
            name: paused
        - secretRef:
            name: overridden-6082d2b378
