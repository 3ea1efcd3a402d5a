apiVersion: v1
kind: Secret
metadata:
  name: db
data:
  password: |
    aHVudG
    VyMg==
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
