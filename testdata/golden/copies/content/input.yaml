apiVersion: v1
kind: Secret
metadata:
  name: db
type: kubernetes.io/basic-auth
data:
  password: bG9zZXI=
stringData:
  password: hunter2
---
apiVersion: v1
kind: Secret
metadata:
  name: odd
data:
  empty:
stringData:
  binary: !!binary aGk=
  date: 2030-01-01
  lines: |
    one
    two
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
            name: odd
