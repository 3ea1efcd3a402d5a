apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    postrenderer.helm.sh/postrender-filename: 'chart/templates/secret.yaml'
stringData:
  password: hunter2
---
apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    helm.sh/hook: pre-install
    postrenderer.helm.sh/postrender-filename: 'chart/templates/hook.yaml'
stringData:
  password: for-the-hook
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    postrenderer.helm.sh/postrender-filename: 'chart/templates/web.yaml'
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db
