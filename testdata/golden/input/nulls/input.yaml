apiVersion: v1
kind: Secret
metadata:
  name: db
  labels:
  annotations: ~
stringData:
  password: hunter2
data: null
---
apiVersion: v1
kind: Secret
metadata:
  name: certs
stringData:
  ca.crt: authority
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    metadata:
    spec:
      containers:
      - name: app
        env:
        envFrom:
        -
        - secretRef: {name: db}
        - secretRef: {name: certs}
      volumes: null
