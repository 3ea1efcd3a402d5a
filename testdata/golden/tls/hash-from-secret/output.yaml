apiVersion: v1
kind: Secret
metadata:
  name: certs
  annotations:
    keyturn.dev/current: certs-0cd039c30d
type: kubernetes.io/tls
stringData:
  tls.crt: leaf
  tls.key: key
  ca.crt: authority
---
apiVersion: v1
kind: Secret
metadata:
  name: certs-0cd039c30d
  labels:
    keyturn.dev/pinned: "true"
  annotations:
    keyturn.dev/source: certs
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
immutable: true
type: kubernetes.io/tls
data:
  ca.crt: YXV0aG9yaXR5
  tls.crt: bGVhZg==
  tls.key: a2V5
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: server
spec:
  template:
    spec:
      containers:
      - name: app
      volumes:
      - name: certs
        secret:
          secretName: certs-0cd039c30d
    metadata:
      annotations:
        keyturn.dev/tls-hash: "11a4e5a713685cce"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: client
spec:
  template:
    spec:
      containers:
      - name: app
      volumes:
      - name: certs
        secret:
          secretName: certs-0cd039c30d
          items:
          - {key: ca.crt, path: ca.crt}
    metadata:
      annotations:
        keyturn.dev/tls-hash: "bee38370396b154a"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: signer
spec:
  template:
    spec:
      containers:
      - name: app
      volumes:
      - name: certs
        secret:
          secretName: certs-0cd039c30d
          items:
          - {key: tls.key, path: tls.key}
