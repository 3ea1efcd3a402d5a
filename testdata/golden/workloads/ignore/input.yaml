apiVersion: v1
kind: Secret
metadata:
  name: db
stringData:
  password: hunter2
---
apiVersion: v1
kind: Secret
metadata:
  name: certs
stringData:
  tls.crt: leaf
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    keyturn.dev/ignore: secret/certs, elsewhere
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db
        - secretRef:
            name: certs
        - secretRef:
            name: elsewhere
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reloads-all
  annotations:
    keyturn.dev/ignore: "*"
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db
        - secretRef:
            name: certs
        - secretRef:
            name: elsewhere
