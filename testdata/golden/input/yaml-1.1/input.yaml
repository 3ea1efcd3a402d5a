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
      hostNetwork: yes
      containers:
      - name: app
        resources: {limits: {memory: 1e3}}
      volumes:
      - secret:
          secretName: db
          defaultMode: 0440
          optional: on
          items: [{key: absent}]
