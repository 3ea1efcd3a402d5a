apiVersion: v1
kind: Secret
metadata:
  name: db
stringData:
  password: hunter2
---
apiVersion: v1
kind: Secret
metadata:
  name: pull
stringData:
  password: hunter2
---
apiVersion: v1
kind: Secret
metadata:
  name: reloaded
stringData:
  password: hunter2
---
apiVersion: v1
kind: Service
metadata:
  name: db
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    keyturn.dev/ignore: reloaded
spec:
  template:
    spec:
      imagePullSecrets:
      - name: pull
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: reloaded
