apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: apps
  labels:
    app.kubernetes.io/instance: demo
---
apiVersion: v1
kind: Service
metadata:
  name: admin
  namespace: apps
  labels:
    app.kubernetes.io/instance: demo
---
apiVersion: v1
kind: Service
metadata:
  name: far
  namespace: other
  labels:
    app.kubernetes.io/instance: demo
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: apps
spec:
  template:
    spec:
      containers:
      - name: app
      volumes:
      - name: certs
        secret:
          secretName: web-tls
