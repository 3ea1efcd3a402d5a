apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    keyturn.dev/not-copied: missing-key
stringData:
  password: hunter2
---
apiVersion: v1
kind: Secret
metadata:
  name: optional
  annotations:
    keyturn.dev/current: optional-362d2ae4cc
stringData:
  password: hunter2
---
apiVersion: v1
kind: Secret
metadata:
  name: optional-362d2ae4cc
  labels:
    keyturn.dev/pinned: "true"
  annotations:
    keyturn.dev/source: optional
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
spec:
  template:
    spec:
      containers:
      - name: app
        env:
        - name: PASSWORD
          valueFrom:
            secretKeyRef:
              name: db
              key: user
    metadata:
      annotations:
        keyturn.dev/content-hash: "8b7a3dab3f6cb7af"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tolerant
spec:
  template:
    spec:
      containers:
      - name: app
        env:
        - name: PASSWORD
          valueFrom:
            secretKeyRef:
              name: optional-362d2ae4cc
              key: user
              optional: true
