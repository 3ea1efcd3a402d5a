apiVersion: config.kubernetes.io/v1
kind: ResourceList
items:
- apiVersion: v1
  kind: Secret
  metadata:
    name: a-db
    annotations:
      internal.config.kubernetes.io/previousNames: db
      internal.config.kubernetes.io/previousNamespaces: default
      internal.config.kubernetes.io/prefixes: a-
  stringData:
    password: hunter2
- apiVersion: v1
  kind: Secret
  metadata:
    name: b-db
    annotations:
      internal.config.kubernetes.io/previousNames: db
      internal.config.kubernetes.io/previousNamespaces: default
      internal.config.kubernetes.io/prefixes: b-
  stringData:
    on: air
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: a-web
    annotations:
      internal.config.kubernetes.io/previousNames: web
      internal.config.kubernetes.io/previousNamespaces: default
      internal.config.kubernetes.io/prefixes: a-
  spec:
    template:
      spec:
        containers:
        - name: app
          envFrom:
          - secretRef:
              name: db
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: b-web
    annotations:
      internal.config.kubernetes.io/previousNames: web
      internal.config.kubernetes.io/previousNamespaces: default
      internal.config.kubernetes.io/prefixes: b-
  spec:
    template:
      spec:
        containers:
        - name: app
          envFrom:
          - secretRef:
              name: db
functionConfig:
  apiVersion: keyturn.dev/v1
  kind: Config
  metadata:
    name: keyturn
    annotations:
      config.kubernetes.io/function: "exec: {path: keyturn}"
  retain: [flux]
