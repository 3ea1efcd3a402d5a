apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/deploy.git # Your repository,
    path: shop # and the directory in it.
    targetRevision: HEAD
    plugin:
      name: keyturn
      parameters:
        - name: valueFiles
          array: [production.yaml]
        - name: set
          map:
            image: nginx:1.29
  destination:
    server: https://kubernetes.default.svc
    namespace: shop
  syncPolicy:
    automated: {prune: true}
    syncOptions: [CreateNamespace=true]
