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
  name: pods
  namespace: apps
  labels:
    app.kubernetes.io/instance: demo
spec:
  clusterIP: None
---
apiVersion: v1
kind: Service
metadata:
  name: alias
  namespace: apps
  labels:
    app.kubernetes.io/instance: demo
spec:
  type: ExternalName
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: apps
  annotations:
    keyturn.dev/follow: secret/demo.tls
spec:
  template:
    spec:
      containers:
      - name: app
      volumes:
      - name: certs
        secret:
          secretName: demo.tls
    metadata:
      annotations:
        keyturn.dev/tls-hash: "468af8e43e2fbcfe"
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: demo.selfsigned
  namespace: apps
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: demo.ca
  namespace: apps
spec:
  commonName: demo.ca
  secretName: demo.ca-tls
  secretTemplate:
    annotations:
      keyturn.dev/publish-ca: demo.ca-cert
  issuerRef:
    name: demo.selfsigned
    kind: Issuer
    group: cert-manager.io
  isCA: true
  privateKey:
    rotationPolicy: Never
    algorithm: ECDSA
    size: 256
  duration: 87600h
  renewBefore: 2880h
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: demo.ca
  namespace: apps
spec:
  ca:
    secretName: demo.ca-tls
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: demo.tls
  namespace: apps
spec:
  dnsNames:
  - "*.pods"
  - "*.pods.apps"
  - "*.pods.apps.svc"
  - "*.pods.apps.svc.cluster.local"
  - localhost
  - pods
  - pods.apps
  - pods.apps.svc
  - pods.apps.svc.cluster.local
  - web
  - web.apps
  - web.apps.svc
  - web.apps.svc.cluster.local
  ipAddresses:
  - "127.0.0.1"
  - "::1"
  secretName: demo.tls
  issuerRef:
    name: demo.ca
    kind: Issuer
    group: cert-manager.io
  usages:
  - server auth
  - client auth
  privateKey:
    rotationPolicy: Always
    algorithm: ECDSA
    size: 256
  duration: 2160h
