apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    keyturn.dev/pin: "false"
stringData:
  password: hunter2
---
apiVersion: v1
kind: Secret
metadata:
  name: db-webhook-cert
  annotations:
    keyturn.dev/pin: "true"
stringData:
  password: hunter2
---
apiVersion: v1
kind: Secret
metadata:
  name: other
stringData:
  password: hunter2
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
            name: db-webhook-cert
        - secretRef:
            name: other
        - secretRef:
            name: elsewhere
