apiVersion: config.kubernetes.io/v1
kind: ResourceList
items:
- apiVersion: v1
  kind: Secret
  metadata:
    name: generated
    annotations:
      internal.config.kubernetes.io/needsHashSuffix: enabled
  stringData:
    password: hunter2
- apiVersion: v1
  kind: Secret
  metadata:
    name: local
    annotations:
      config.kubernetes.io/local-config: "true"
  stringData:
    password: hunter2
- apiVersion: apps/v1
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
              name: generated
          - secretRef:
              name: local
