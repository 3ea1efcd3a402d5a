apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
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
    keyturn.dev/consumers: Rollout.argoproj.io/web,ScaledJob.keda.sh/queue,Service.serving.knative.dev/web
    argocd.argoproj.io/compare-options: IgnoreExtraneous
    argocd.argoproj.io/sync-options: Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
immutable: true
type: Opaque
data:
  password: aHVudGVyMg==
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: web
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db-cefc053500
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: web
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db-cefc053500
---
apiVersion: keda.sh/v1alpha1
kind: ScaledJob
metadata:
  name: queue
spec:
  jobTargetRef:
    template:
      spec:
        containers:
        - name: app
          envFrom:
          - secretRef:
              name: db-cefc053500
