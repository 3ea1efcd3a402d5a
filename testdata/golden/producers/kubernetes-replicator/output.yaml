apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    replicator.v1.mittwald.de/replicate-from: shared/db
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
