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
  name: pods
  namespace: apps
  labels:
    app.kubernetes.io/instance: demo
spec:
  clusterIP: None
---
apiVersion: v1
kind: Service
metadata:
  name: alias
  namespace: apps
  labels:
    app.kubernetes.io/instance: demo
spec:
  type: ExternalName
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
          secretName: demo.tls
