apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    keyturn.dev/current: db-0000000000
stringData:
  password: hunter2
---
apiVersion: v1
kind: Secret
metadata:
  name: db-0000000000
  labels:
    keyturn.dev/pinned: "true"
  annotations:
    keyturn.dev/source: db
immutable: true
data:
  password: b2xk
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
            name: db-0000000000
---
apiVersion: batch/v1
kind: Job
metadata:
  name: web
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db-0000000000
