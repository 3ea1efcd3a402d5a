apiVersion: v1
kind: Secret
metadata:
  name: certs
stringData:
  tls.crt: leaf
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    keyturn.dev/follow: secret/elsewhere
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: certs
        - secretRef:
            name: elsewhere
