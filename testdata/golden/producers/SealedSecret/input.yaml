apiVersion: bitnami.com/v1alpha1
kind: SealedSecret
metadata:
  name: db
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
