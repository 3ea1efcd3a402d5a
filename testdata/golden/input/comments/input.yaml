# Licence header

---
# Source: chart/templates/empty.yaml
---
---   # the Secret
apiVersion: v1
kind: Secret
metadata:
  name: db  # named in NOTES
stringData:
  password: hunter2
# a footer

---
null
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
            name:   "db"  # the database
---
