apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    keyturn.dev/current: db-0000000000
stringData:
  password: ENC[AES256_GCM,data:c2VhbGVk,iv:aXY=,tag:dGFn,type:str]
sops:
  version: 3.9.0
  encrypted_regex: ^(data|stringData)$
---
apiVersion: v1
kind: Secret
metadata:
  name: db-0000000000
  labels:
    keyturn.dev/pinned: "true"
  annotations:
    keyturn.dev/source: db
stringData:
  password: ENC[AES256_GCM,data:c2VhbGVk,iv:aXY=,tag:dGFn,type:str]
sops:
  version: 3.9.0
  encrypted_regex: ^(data|stringData)$
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    metadata:
      annotations:
        keyturn.dev/tls-hash: "0000000000000000"
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db-0000000000
