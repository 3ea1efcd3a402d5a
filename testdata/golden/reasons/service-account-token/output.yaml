apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    keyturn.dev/pin: "true"
type: kubernetes.io/service-account-token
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
