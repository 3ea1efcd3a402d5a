apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    keyturn.dev/pin: "true"
    kustomize.toolkit.fluxcd.io/ssa: Merge
    keyturn.dev/current: db-df16ce8e75
stringData:
  password: ${literal}
---
apiVersion: v1
kind: Secret
metadata:
  name: db-df16ce8e75
  labels:
    keyturn.dev/pinned: "true"
  annotations:
    keyturn.dev/source: db
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
immutable: true
type: Opaque
data:
  password: JHtsaXRlcmFsfQ==
---
apiVersion: v1
kind: Secret
metadata:
  name: empty
  annotations:
    keyturn.dev/pin: "true"
    keyturn.dev/current: empty-3c73ee10ee
---
apiVersion: v1
kind: Secret
metadata:
  name: empty-3c73ee10ee
  labels:
    keyturn.dev/pinned: "true"
  annotations:
    keyturn.dev/source: empty
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
immutable: true
type: Opaque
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
              name: db-df16ce8e75
              key: user
        envFrom:
        - secretRef:
            name: empty-3c73ee10ee
