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
  annotations:
    keyturn.dev/current: read-only-c6936aa420
stringData:
  password: hunter2
---
apiVersion: v1
kind: Secret
metadata:
  name: read-only-c6936aa420
  labels:
    keyturn.dev/pinned: "true"
  annotations:
    keyturn.dev/source: read-only
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
immutable: true
type: Opaque
data:
  password: aHVudGVyMg==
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
            name: read-only-c6936aa420
