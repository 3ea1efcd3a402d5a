apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    reflector.v1.k8s.emberstack.com/reflects: shared/db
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
