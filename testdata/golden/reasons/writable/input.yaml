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
  name: read-only
stringData:
  password: hunter2
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rotator
rules:
- apiGroups: [""]
  resources: [secrets]
  verbs: [patch]
  resourceNames: [db]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get]
  resourceNames: [read-only]
- apiGroups: [""]
  resources: [secrets]
  verbs: [update]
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
            name: db
        - secretRef:
            name: read-only
