# Licence header

---
# Source: chart/templates/empty.yaml
---
---   # the Secret
apiVersion: v1
kind: Secret
metadata:
  name: db  # named in NOTES
  annotations:
    keyturn.dev/current: db-cefc053500
stringData:
  password: hunter2
# a footer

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
null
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
            name:   "db-cefc053500"  # the database
---
