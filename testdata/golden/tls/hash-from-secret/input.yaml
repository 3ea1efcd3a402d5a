apiVersion: v1
kind: Secret
metadata:
  name: certs
type: kubernetes.io/tls
stringData:
  tls.crt: leaf
  tls.key: key
  ca.crt: authority
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: server
spec:
  template:
    spec:
      containers:
      - name: app
      volumes:
      - name: certs
        secret:
          secretName: certs
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: client
spec:
  template:
    spec:
      containers:
      - name: app
      volumes:
      - name: certs
        secret:
          secretName: certs
          items:
          - {key: ca.crt, path: ca.crt}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: signer
spec:
  template:
    spec:
      containers:
      - name: app
      volumes:
      - name: certs
        secret:
          secretName: certs
          items:
          - {key: tls.key, path: tls.key}
