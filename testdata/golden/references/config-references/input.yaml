apiVersion: v1
kind: Secret
metadata:
  name: db
stringData:
  password: hunter2
---
apiVersion: example.com/v1
kind: Database
metadata:
  name: main
spec:
  auth:
    secretName: db
  backup:
    secretName: db
