apiVersion: v1
kind: Secret
metadata:
  name: db
stringData:
  password: hunter2
---
apiVersion: example.com/v1
kind: Pool
metadata:
  name: main
spec:
  groups:
  - template:
      spec:
        containers:
        - name: app
          envFrom:
          - secretRef:
              name: db
  - template:
      spec:
        containers:
        - name: app
          env:
          - name: PASSWORD
            valueFrom:
              secretKeyRef:
                name: db
                key: password
