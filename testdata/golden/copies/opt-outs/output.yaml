apiVersion: v1
kind: Secret
metadata:
  name: db
  labels:
    velero.io/exclude-from-backup: "true"
  annotations:
    flagger.app/config-tracking: disabled
    avp.kubernetes.io/ignore: "true"
    keyturn.dev/current: db-cefc053500
stringData:
  password: hunter2
---
apiVersion: v1
kind: Secret
metadata:
  name: db-cefc053500
  labels:
    velero.io/exclude-from-backup: "true"
    keyturn.dev/pinned: "true"
  annotations:
    keyturn.dev/source: db
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
    flagger.app/config-tracking: disabled
    avp.kubernetes.io/ignore: "true"
immutable: true
type: Opaque
data:
  password: aHVudGVyMg==
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    spec:
      containers:
      - name: web
        envFrom:
        - secretRef:
            name: db-cefc053500
