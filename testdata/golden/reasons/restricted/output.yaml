apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    keyturn.dev/not-copied: restricted
stringData:
  password: hunter2
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: web
  annotations:
    kubernetes.io/enforce-mountable-secrets: "true"
secrets:
- name: db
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
      serviceAccountName: web
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db
    metadata:
      annotations:
        keyturn.dev/content-hash: "8b7a3dab3f6cb7af"
