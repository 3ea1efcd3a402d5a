apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: apps
  labels:
    app.kubernetes.io/instance: demo
---
apiVersion: v1
kind: Service
metadata:
  name: admin
  namespace: apps
  labels:
    app.kubernetes.io/instance: demo
---
apiVersion: v1
kind: Service
metadata:
  name: far
  namespace: other
  labels:
    app.kubernetes.io/instance: demo
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: apps
  annotations:
    keyturn.dev/follow: secret/web-tls
spec:
  template:
    spec:
      containers:
      - name: app
      volumes:
      - name: certs
        secret:
          secretName: web-tls
    metadata:
      annotations:
        keyturn.dev/tls-hash: "0a8fe8b41d26cf83"
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: shop.selfsigned
  namespace: apps
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: shop.ca
  namespace: apps
spec:
  commonName: shop.ca
  secretName: shop.ca-tls
  secretTemplate:
    annotations:
      keyturn.dev/publish-ca: shop.ca-cert
  issuerRef:
    name: shop.selfsigned
    kind: Issuer
    group: cert-manager.io
  isCA: true
  privateKey:
    rotationPolicy: Never
    algorithm: ECDSA
    size: 256
  duration: 87600h
  renewBefore: 9480h
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: shop.ca
  namespace: apps
spec:
  ca:
    secretName: shop.ca-tls
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: shop.server
  namespace: apps
spec:
  dnsNames:
  - localhost
  - shop.example.com
  - web
  - web.apps
  - web.apps.svc
  - web.apps.svc.corp.internal
  ipAddresses:
  - "127.0.0.1"
  - "192.0.2.1"
  - "::1"
  secretName: web-tls
  issuerRef:
    name: shop.ca
    kind: Issuer
    group: cert-manager.io
  usages:
  - server auth
  - key encipherment
  privateKey:
    rotationPolicy: Always
    encoding: PKCS8
    algorithm: RSA
    size: 3072
  duration: 8760h
  renewBefore: 732h
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: shop.client
  namespace: apps
spec:
  subject:
    organizations:
    - Example
    organizationalUnits:
    - Workers
  commonName: worker
  uris:
  - "spiffe://corp.internal/ns/apps/sa/worker"
  secretName: shop.client
  issuerRef:
    name: shop.ca
    kind: Issuer
    group: cert-manager.io
  usages:
  - server auth
  - client auth
  privateKey:
    rotationPolicy: Never
    algorithm: Ed25519
  duration: 2160h
