apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    keyturn.dev/pin: "true"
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
spec:
  template:
    spec:
      imagePullSecrets:
      - name: db-cefc053500
      containers:
      - name: app
      volumes:
      - {name: a, csi: {nodePublishSecretRef: {name: db-cefc053500}}}
      - {name: b, azureFile: {secretName: db-cefc053500}}
      - {name: cephfs, cephfs: {secretRef: {name: db-cefc053500}}}
      - {name: cinder, cinder: {secretRef: {name: db-cefc053500}}}
      - {name: flexvolume, flexVolume: {secretRef: {name: db-cefc053500}}}
      - {name: iscsi, iscsi: {secretRef: {name: db-cefc053500}}}
      - {name: rbd, rbd: {secretRef: {name: db-cefc053500}}}
      - {name: scaleio, scaleIO: {secretRef: {name: db-cefc053500}}}
      - {name: storageos, storageos: {secretRef: {name: db-cefc053500}}}
