apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: apps
  labels:
    app.kubernetes.io/instance: demo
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
        keyturn.dev/tls-hash: "4d227203591d608c"
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: demo.tls
  namespace: apps
spec:
  dnsNames:
  - localhost
  - web
  - web.apps
  - web.apps.svc
  - web.apps.svc.cluster.local
  ipAddresses:
  - "127.0.0.1"
  - "::1"
  secretName: demo.tls
  secretTemplate:
    annotations:
      keyturn.dev/publish-ca: demo.ca-cert
  issuerRef:
    name: pca
    kind: AWSPCAClusterIssuer
    group: awspca.cert-manager.io
  usages:
  - server auth
  - client auth
  privateKey:
    rotationPolicy: Always
    algorithm: ECDSA
    size: 256
  duration: 2160h
