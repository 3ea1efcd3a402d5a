apiVersion: isindir.github.com/v1alpha3
kind: SopsSecret
metadata:
  name: source
spec:
  secretTemplates:
  - name: db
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
