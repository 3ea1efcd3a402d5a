apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    keyturn.dev/pin: "true"
stringData:
  password: hunter2
---
apiVersion: v1
kind: Secret
metadata:
  name: pull
  namespace: other
  annotations:
    keyturn.dev/pin: "true"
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
      imagePullSecrets:
      - name: pull
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db
