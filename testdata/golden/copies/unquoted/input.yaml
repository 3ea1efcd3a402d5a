apiVersion: v1
kind: Secret
metadata:
  name: db
stringData:
  port: 5432
---
apiVersion: v1
kind: Secret
metadata:
  name: keys
stringData:
  on: air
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
            name: keys
