---
apiVersion: v1
kind: Service
metadata:
  name: web
  annotations:
    postrenderer.helm.sh/postrender-filename: chart/templates/web.yaml
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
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
        keyturn.dev/tls-hash: "4095ec73e5a63782"
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: demo.tls
  namespace: apps
  annotations:
    postrenderer.helm.sh/postrender-filename: chart/templates/keyturn-tls.yaml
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
    name: vault
    kind: ClusterIssuer
    group: cert-manager.io
  usages:
  - server auth
  - client auth
  privateKey:
    rotationPolicy: Always
    algorithm: ECDSA
    size: 256
  duration: 2160h
