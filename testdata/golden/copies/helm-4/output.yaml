apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    postrenderer.helm.sh/postrender-filename: 'chart/templates/secret.yaml'
    keyturn.dev/current: db-cefc053500
stringData:
  password: hunter2
---
apiVersion: v1
kind: Secret
metadata:
  name: db-cefc053500
  labels:
    keyturn.dev/pinned: "true"
  annotations:
    keyturn.dev/source: db
    helm.sh/resource-policy: keep
    postrenderer.helm.sh/postrender-filename: chart/templates/secret.yaml
immutable: true
type: Opaque
data:
  password: aHVudGVyMg==
---
apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    helm.sh/hook: pre-install
    postrenderer.helm.sh/postrender-filename: 'chart/templates/hook.yaml'
stringData:
  password: for-the-hook
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    postrenderer.helm.sh/postrender-filename: 'chart/templates/web.yaml'
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db-cefc053500
