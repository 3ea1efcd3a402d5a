apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    keyturn.dev/follow: secret/db
spec:
  template:
    metadata:
      annotations: {}
      labels: {app: web}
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
  name: not-followed
spec:
  template:
    metadata:
      annotations:
    spec:
      containers: [{name: app}]
