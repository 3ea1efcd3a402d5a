apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: issued
  annotations:
    cert-manager.io/cluster-issuer: acme
spec:
  tls:
  - secretName: db
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: brought
spec:
  tls:
  - secretName: own
---
apiVersion: v1
kind: Secret
metadata:
  name: own
stringData:
  password: hunter2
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
        - secretRef:
            name: own
