apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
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
    keyturn.dev/consumers: Database.example.com/main
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
immutable: true
type: Opaque
data:
  password: aHVudGVyMg==
---
apiVersion: example.com/v1
kind: Database
metadata:
  name: main
spec:
  auth:
    secretName: db-cefc053500
  backup:
    secretName: db
