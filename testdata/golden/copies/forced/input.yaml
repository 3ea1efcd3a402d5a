apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    keyturn.dev/pin: "true"
    kustomize.toolkit.fluxcd.io/ssa: Merge
stringData:
  password: ${literal}
---
apiVersion: v1
kind: Secret
metadata:
  name: empty
  annotations:
    keyturn.dev/pin: "true"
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
        envFrom:
        - secretRef:
            name: empty
