apiVersion: apps/v1
kind: Deployment
metadata:
  name: reloader
  annotations:
    reloader.stakater.com/auto: "true"
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reloader-off
  annotations:
    reloader.stakater.com/auto: "false"
    keyturn.dev/follow: secret/db
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reloader-on-pods
spec:
  template:
    metadata:
      annotations:
        secret.reloader.stakater.com/reload: db
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: wave
  annotations:
    wave.pusher.com/update-on-config-change: "true"
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: infisical
  annotations:
    secrets.infisical.com/auto-reload: "true"
    keyturn.dev/follow: secret/db
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: vault
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db
---
apiVersion: secrets.hashicorp.com/v1beta1
kind: VaultStaticSecret
metadata:
  name: db
spec:
  destination: {name: db}
  rolloutRestartTargets:
  - {kind: Deployment, name: vault}
