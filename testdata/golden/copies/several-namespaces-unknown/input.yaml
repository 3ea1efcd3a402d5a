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
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db
