apiVersion: v1
kind: Secret
metadata:
  name: db
stringData:
  password: overridden by the merge, as Kubernetes reads it
  <<: [{password: hunter2}, {password: loser}]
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
        - configMapRef: &ref {name: db, optional: true}
        - secretRef:
            <<: *ref
