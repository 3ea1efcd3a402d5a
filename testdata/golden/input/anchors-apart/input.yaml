apiVersion: v1
kind: Secret
metadata:
  name: db
stringData:
  password: hunter2
---
# Source: chart/templates/web.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    spec:
      containers:
      - name: app  # the only one
        args: [yes, 1e3]
        envFrom:
        - secretRef: &ref {name: db}
        - configMapRef: *ref
        command:
        - >-
          folded
          text
      volumes:
      - secret: {secretName: db, defaultMode: 0440}
