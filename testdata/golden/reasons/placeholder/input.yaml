apiVersion: v1
kind: Secret
metadata:
  name: db
---
apiVersion: v1
kind: Secret
metadata:
  name: empty
data:
  tls.crt: ""
  tls.key:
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
            name: empty
