apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    keyturn.dev/follow: "secret/${NAME}"
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: <path:kv/data/db#name>
        - secretRef:
            name: ${NAME:=a,b}
        - secretRef:
            name: ${NAME}
