apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    keyturn.dev/current: db-0cc98bd264
type: kubernetes.io/basic-auth
data:
  password: bG9zZXI=
stringData:
  password: hunter2
---
apiVersion: v1
kind: Secret
metadata:
  name: db-0cc98bd264
  labels:
    keyturn.dev/pinned: "true"
  annotations:
    keyturn.dev/source: db
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
immutable: true
type: kubernetes.io/basic-auth
data:
  password: aHVudGVyMg==
---
apiVersion: v1
kind: Secret
metadata:
  name: odd
  annotations:
    keyturn.dev/current: odd-a5d69ee1a6
data:
  empty:
stringData:
  binary: !!binary aGk=
  date: 2030-01-01
  lines: |
    one
    two
---
apiVersion: v1
kind: Secret
metadata:
  name: odd-a5d69ee1a6
  labels:
    keyturn.dev/pinned: "true"
  annotations:
    keyturn.dev/source: odd
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
immutable: true
type: Opaque
data:
  binary: aGk=
  date: MjAzMC0wMS0wMQ==
  empty: ""
  lines: b25lCnR3bwo=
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
            name: db-0cc98bd264
        - secretRef:
            name: odd-a5d69ee1a6
