apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    helm.sh/hook: pre-install
stringData:
  password: hunter2
---
apiVersion: v1
kind: Secret
metadata:
  name: synced
  annotations:
    argocd.argoproj.io/hook: PreSync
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
            name: synced
