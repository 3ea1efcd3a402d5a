apiVersion: apps/v1
kind: Deployment
metadata:
  name: listed
  annotations:
    secret.reloader.stakater.com/reload: other, cache-.*
    keyturn.dev/follow: secret/db
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db
        - secretRef:
            name: cache-1
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: configmaps-only
  annotations:
    configmap.reloader.stakater.com/auto: "true"
    keyturn.dev/follow: secret/db
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: all
  annotations:
    reloader.stakater.com/auto: "true"
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: reloaded
