apiVersion: v1
kind: Secret
metadata:
  name: db
  namespace: apps
  annotations:
    keyturn.dev/not-copied: namespace-unknown
stringData:
  password: hunter2
---
apiVersion: bitnami.com/v1alpha1
kind: SealedSecret
metadata:
  name: sealed
  namespace: apps
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    keyturn.dev/follow: secret/db,secret/sealed
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db
        - secretRef:
            name: sealed
    metadata:
      annotations:
        keyturn.dev/content-hash: "8b7a3dab3f6cb7af"
