apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata:
  name: source
spec:
  target:
    name: db
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata:
  name: unnamed
spec:
  refreshInterval: 1h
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
            name: db
        - secretRef:
            name: unnamed
        - secretRef:
            name: source
