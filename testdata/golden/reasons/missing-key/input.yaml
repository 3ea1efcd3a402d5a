apiVersion: v1
kind: Secret
metadata:
  name: db
stringData:
  password: hunter2
---
apiVersion: v1
kind: Secret
metadata:
  name: optional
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
              key: user
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tolerant
spec:
  template:
    spec:
      containers:
      - name: app
        env:
        - name: PASSWORD
          valueFrom:
            secretKeyRef:
              name: optional
              key: user
              optional: true
