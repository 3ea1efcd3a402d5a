apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    kustomize.toolkit.fluxcd.io/ssa: IfNotPresent
stringData:
  password: hunter2
---
apiVersion: v1
kind: Secret
metadata:
  name: paused
  labels:
    kustomize.toolkit.fluxcd.io/reconcile: disabled
stringData:
  password: hunter2
---
apiVersion: v1
kind: Secret
metadata:
  name: overridden
  annotations:
    kustomize.toolkit.fluxcd.io/ssa: Override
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
            name: paused
        - secretRef:
            name: overridden
