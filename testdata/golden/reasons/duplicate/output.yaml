apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    keyturn.dev/not-copied: duplicate
stringData:
  password: hunter2
---
apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    keyturn.dev/not-copied: duplicate
stringData:
  password: other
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
    metadata:
      annotations:
        keyturn.dev/content-hash: "2267f2a53253a97c"
