apiVersion: v1
kind: ConfigMap
metadata:
  name: db
data:
  mode: ro
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: files
data:
  run.sh: |
    set -e

    exec app
  port: "80"
binaryData:
  logo: /9j/
---
apiVersion: v1
kind: Secret
metadata:
  name: db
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
            configMapKeyRef:
              name: db
              key: mode
        envFrom:
        - configMapRef: {name: elsewhere}
        - secretRef: {name: db}
      volumes:
      - configMap:
          name: files
          items: [{key: logo, path: logo}]
      - projected:
          sources:
          - configMap: {name: db}
