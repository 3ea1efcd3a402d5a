apiVersion: v1
kind: Secret
metadata:
  name: db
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
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db
