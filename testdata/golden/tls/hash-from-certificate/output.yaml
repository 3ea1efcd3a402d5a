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
  annotations:
    keyturn.dev/follow: secret/certs
spec:
  template:
    spec:
      containers:
      - name: app
      volumes:
      - name: certs
        secret:
          secretName: certs
    metadata:
      annotations:
        keyturn.dev/tls-hash: "38498784cc6fb3f6"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: client
  annotations:
    keyturn.dev/follow: secret/certs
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
