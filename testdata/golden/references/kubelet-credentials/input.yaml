apiVersion: v1
kind: Secret
metadata:
  name: db
stringData:
  password: hunter2
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    spec:
      imagePullSecrets:
      - name: db
      - name: elsewhere
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db
      volumes:
      - {name: a, csi: {nodePublishSecretRef: {name: db}}}
      - {name: b, azureFile: {secretName: db}}
      - {name: cephfs, cephfs: {secretRef: {name: db}}}
      - {name: cinder, cinder: {secretRef: {name: db}}}
      - {name: flexvolume, flexVolume: {secretRef: {name: db}}}
      - {name: iscsi, iscsi: {secretRef: {name: db}}}
      - {name: rbd, rbd: {secretRef: {name: db}}}
      - {name: scaleio, scaleIO: {secretRef: {name: db}}}
      - {name: storageos, storageos: {secretRef: {name: db}}}
