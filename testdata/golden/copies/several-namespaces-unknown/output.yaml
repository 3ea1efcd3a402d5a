apiVersion: v1
kind: Secret
metadata:
  name: db
  namespace: a
stringData:
  password: hunter2
---
apiVersion: v1
kind: Secret
metadata:
  name: db
  namespace: b
stringData:
  password: hunter2
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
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
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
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
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: b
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
