apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    keyturn.dev/not-copied: old-helm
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
        env:
        - name: PASSWORD
          valueFrom:
            secretKeyRef:
              name: db
              key: password
    metadata:
      annotations:
        keyturn.dev/content-hash: "8b7a3dab3f6cb7af"
