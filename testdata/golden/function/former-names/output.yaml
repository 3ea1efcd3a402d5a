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
      keyturn.dev/current: a-db-979c72809b
  stringData:
    password: hunter2
- apiVersion: v1
  kind: Secret
  metadata:
    name: a-db-979c72809b
    labels:
      keyturn.dev/pinned: "true"
    annotations:
      keyturn.dev/source: a-db
      kustomize.toolkit.fluxcd.io/prune: disabled
  immutable: true
  type: Opaque
  data:
    password: aHVudGVyMg==
- apiVersion: v1
  kind: Secret
  metadata:
    name: b-db
    annotations:
      internal.config.kubernetes.io/previousNames: db
      internal.config.kubernetes.io/previousNamespaces: default
      internal.config.kubernetes.io/prefixes: b-
      keyturn.dev/current: b-db-900876f416
  stringData:
    on: air
- apiVersion: v1
  kind: Secret
  metadata:
    name: b-db-900876f416
    labels:
      keyturn.dev/pinned: "true"
    annotations:
      keyturn.dev/source: b-db
      kustomize.toolkit.fluxcd.io/prune: disabled
  immutable: true
  type: Opaque
  data:
    "on": YWly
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
              name: a-db-979c72809b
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
              name: b-db-900876f416
functionConfig:
  apiVersion: keyturn.dev/v1
  kind: Config
  metadata:
    name: keyturn
    annotations:
      config.kubernetes.io/function: "exec: {path: keyturn}"
  retain: [flux]
