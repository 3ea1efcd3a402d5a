apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: source
spec:
  secretName: db
  dnsNames: [db.example.com]
  issuerRef: {name: vault, kind: ClusterIssuer}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    keyturn.dev/follow: secret/db
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db
    metadata:
      annotations:
        keyturn.dev/tls-hash: "0cec76b0fe97f685"
