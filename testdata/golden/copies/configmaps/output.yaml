apiVersion: v1
kind: ConfigMap
metadata:
  name: db
  annotations:
    keyturn.dev/current: db-21956a49f2
data:
  mode: ro
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: db-21956a49f2
  labels:
    keyturn.dev/pinned: "true"
  annotations:
    keyturn.dev/source: db
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
immutable: true
data:
  mode: ro
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: files
  annotations:
    keyturn.dev/current: files-128e247555
data:
  run.sh: |
    set -e

    exec app
  port: "80"
binaryData:
  logo: /9j/
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: files-128e247555
  labels:
    keyturn.dev/pinned: "true"
  annotations:
    keyturn.dev/source: files
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
immutable: true
data:
  port: "80"
  run.sh: |
    set -e

    exec app
binaryData:
  logo: "/9j/"
---
apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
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
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
immutable: true
type: Opaque
data:
  password: aHVudGVyMg==
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    keyturn.dev/follow: configmap/elsewhere
spec:
  template:
    spec:
      containers:
      - name: app
        env:
        - name: PASSWORD
          valueFrom:
            configMapKeyRef:
              name: db-21956a49f2
              key: mode
        envFrom:
        - configMapRef: {name: elsewhere}
        - secretRef: {name: db-cefc053500}
      volumes:
      - configMap:
          name: files-128e247555
          items: [{key: logo, path: logo}]
      - projected:
          sources:
          - configMap: {name: db-21956a49f2}
