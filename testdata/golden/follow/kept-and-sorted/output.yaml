apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    keyturn.dev/follow: configmap/c,secret/a,secret/b,secret/through-api
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: b
        - secretRef:
            name: a
        - secretRef:
            name: b
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: everything
  annotations:
    keyturn.dev/follow: "*"
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: custom
  annotations:
    keyturn.dev/follow: secret/db
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db
