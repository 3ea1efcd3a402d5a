apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: issued
  annotations:
    cert-manager.io/cluster-issuer: acme
spec:
  tls:
  - secretName: db
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: brought
spec:
  tls:
  - secretName: own
---
apiVersion: v1
kind: Secret
metadata:
  name: own
  annotations:
    keyturn.dev/current: own-a7d9900278
stringData:
  password: hunter2
---
apiVersion: v1
kind: Secret
metadata:
  name: own-a7d9900278
  labels:
    keyturn.dev/pinned: "true"
  annotations:
    keyturn.dev/source: own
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
    keyturn.dev/follow: secret/db
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db
        - secretRef:
            name: own-a7d9900278
