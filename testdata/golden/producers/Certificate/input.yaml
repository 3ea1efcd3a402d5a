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
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db
