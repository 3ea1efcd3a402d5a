apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    keyturn.dev/pin: "true"
    keyturn.dev/current: db-cefc053500
stringData:
  password: hunter2
---
apiVersion: v1
kind: Secret
metadata:
  name: db-cefc053500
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
  password: aHVudGVyMg==
---
apiVersion: v1
kind: Secret
metadata:
  name: pull
  namespace: other
  annotations:
    keyturn.dev/pin: "true"
    keyturn.dev/not-copied: namespace-unknown
stringData:
  password: hunter2
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    spec:
      imagePullSecrets:
      - name: pull
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db-cefc053500
    metadata:
      annotations:
        keyturn.dev/content-hash: "55741f7cade4a3da"
