apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: source
  annotations:
    cert-manager.io/issuer: acme
spec:
  listeners:
  - tls:
      certificateRefs:
      - name: db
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
