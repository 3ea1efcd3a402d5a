apiVersion: v1
kind: Secret
metadata:
  name: flux
data:
  password: ${DB_PASSWORD:=none}
---
apiVersion: v1
kind: Secret
metadata:
  name: vault
data:
  password: PHBhdGg6a3YvZGF0YS9kYiNwYXNzd29yZD4=
---
apiVersion: v1
kind: Secret
metadata:
  name: vault-key
  annotations:
    avp.kubernetes.io/path: kv/data/db
stringData:
  password: <password>
---
apiVersion: v1
kind: Secret
metadata:
  name: script
  annotations:
    keyturn.dev/current: script-b5923fa588
data:
  run.sh: ZWNobyAke0hPTUV9IDxpbnB1dD4=
---
apiVersion: v1
kind: Secret
metadata:
  name: script-b5923fa588
  labels:
    keyturn.dev/pinned: "true"
  annotations:
    keyturn.dev/source: script
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
immutable: true
type: Opaque
data:
  run.sh: ZWNobyAke0hPTUV9IDxpbnB1dD4=
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    keyturn.dev/follow: secret/flux,secret/vault,secret/vault-key
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: flux
        - secretRef:
            name: vault
        - secretRef:
            name: vault-key
        - secretRef:
            name: script-b5923fa588
