apiVersion: v1
kind: ConfigMap
metadata:
  name: db
  annotations:
    keyturn.dev/pin: "true"
    kustomize.toolkit.fluxcd.io/substitute: disabled
data:
  run.sh: echo ${HOME}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: plain
data:
  mode: ro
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
        - configMapRef:
            name: db
        - configMapRef:
            name: plain
        - configMapRef:
            name: elsewhere
