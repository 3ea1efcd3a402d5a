apiVersion: v1
kind: Service
metadata:
  name: source
  annotations:
    service.beta.openshift.io/serving-cert-secret-name: db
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
