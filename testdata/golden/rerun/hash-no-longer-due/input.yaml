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
spec:
  template:
    metadata:
      annotations:
        keyturn.dev/tls-hash: "0000000000000000"
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: certs
        - secretRef:
            name: elsewhere
