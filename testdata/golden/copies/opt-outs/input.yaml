apiVersion: v1
kind: Secret
metadata:
  name: db
  labels:
    velero.io/exclude-from-backup: "true"
  annotations:
    flagger.app/config-tracking: disabled
    avp.kubernetes.io/ignore: "true"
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
      - name: web
        envFrom:
        - secretRef:
            name: db
