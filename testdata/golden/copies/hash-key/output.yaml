apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    keyturn.dev/current: db-6445e74998
stringData:
  password: hunter2
---
apiVersion: v1
kind: Secret
metadata:
  name: db-6445e74998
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
    keyturn.dev/current: certs-0f9b6cce81
stringData:
  tls.crt: leaf
---
apiVersion: v1
kind: Secret
metadata:
  name: certs-0f9b6cce81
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
  tls.crt: bGVhZg==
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
            name: db-6445e74998
        - secretRef:
            name: certs-0f9b6cce81
    metadata:
      annotations:
        keyturn.dev/tls-hash: "578d816c8b62ed62"
