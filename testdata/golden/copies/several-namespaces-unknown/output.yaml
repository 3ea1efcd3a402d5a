apiVersion: v1
kind: Secret
metadata:
  name: db
  namespace: a
  annotations:
    keyturn.dev/not-copied: namespace-unknown
stringData:
  password: hunter2
---
apiVersion: v1
kind: Secret
metadata:
  name: db
  namespace: b
  annotations:
    keyturn.dev/not-copied: namespace-unknown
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
    metadata:
      annotations:
        keyturn.dev/content-hash: "d6ea771be5b432a6"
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
    metadata:
      annotations:
        keyturn.dev/content-hash: "d6ea771be5b432a6"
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
    metadata:
      annotations:
        keyturn.dev/content-hash: "8b7a3dab3f6cb7af"
