apiVersion: v1
kind: Secret
metadata:
  name: db
  labels:
  annotations:
    keyturn.dev/current: db-cefc053500
stringData:
  password: hunter2
data: null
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
  name: certs
  annotations:
    keyturn.dev/current: certs-651e141dee
stringData:
  ca.crt: authority
---
apiVersion: v1
kind: Secret
metadata:
  name: certs-651e141dee
  labels:
    keyturn.dev/pinned: "true"
  annotations:
    keyturn.dev/source: certs
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
immutable: true
type: Opaque
data:
  ca.crt: YXV0aG9yaXR5
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    metadata:
      annotations:
        keyturn.dev/tls-hash: "8605d4418936345a"
    spec:
      containers:
      - name: app
        env:
        envFrom:
        -
        - secretRef: {name: db-cefc053500}
        - secretRef: {name: certs-651e141dee}
      volumes: null
