apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: web
spec:
  secretName: certs
  commonName: web
  dnsNames: [web.example.com]
  subject: {organizations: [Example]}
  otherNames: [{oid: 1.2.3, utf8Value: web}]
  issuerRef: {name: vault}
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
