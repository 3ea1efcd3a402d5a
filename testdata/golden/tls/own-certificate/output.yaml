apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: apps
  labels:
    app.kubernetes.io/instance: demo
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: mine
  namespace: apps
spec:
    secretName:   demo.tls   # ours
    dnsNames: ["web"]
    issuerRef: {name: vault}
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
        keyturn.dev/tls-hash: "e305051f9e22ef67"
