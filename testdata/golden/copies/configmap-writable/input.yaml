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
  name: other
data:
  mode: ro
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: writer
rules:
- apiGroups: [""]
  resources: [configmaps]
  verbs: ["*"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: writer
roleRef: {kind: Role, name: writer}
subjects:
- {kind: ServiceAccount, name: web}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    spec:
      serviceAccountName: web
      containers:
      - name: app
        envFrom:
        - configMapRef:
            name: db
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reader
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - configMapRef:
            name: other
