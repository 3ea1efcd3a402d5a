apiVersion: v1
kind: Secret
metadata:
  name: db
stringData:
  password: loser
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
            name: loser
            name: db
