apiVersion: v1
kind: Secret
metadata:
  name: db
  namespace: other
stringData:
  password: hunter2
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: apps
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
