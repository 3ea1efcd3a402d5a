apiVersion: v1
kind: Secret
metadata:
  name: flux
data:
  password: ${DB_PASSWORD:=none}
---
apiVersion: v1
kind: Secret
metadata:
  name: vault
data:
  password: PHBhdGg6a3YvZGF0YS9kYiNwYXNzd29yZD4=
---
apiVersion: v1
kind: Secret
metadata:
  name: vault-key
  annotations:
    avp.kubernetes.io/path: kv/data/db
stringData:
  password: <password>
---
apiVersion: v1
kind: Secret
metadata:
  name: script
data:
  run.sh: ZWNobyAke0hPTUV9IDxpbnB1dD4=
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
            name: flux
        - secretRef:
            name: vault
        - secretRef:
            name: vault-key
        - secretRef:
            name: script
