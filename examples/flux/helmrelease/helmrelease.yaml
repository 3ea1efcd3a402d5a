# Restarts only, for a cluster with no admission: no versions, and no rollback.
# The usual route for a HelmRelease is live pins, in ../live-pins/shop.yaml.
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: shop
  namespace: shop
spec:
  interval: 10m
  chart:
    spec:
      chart: ./shop
      sourceRef:
        kind: GitRepository
        name: flux-system
        namespace: flux-system
  valuesFrom:
    - kind: Secret
      name: shop-values
  postRenderers:
    - kustomize:
        patches:
          # A merge patch, since a JSON patch fails on a workload with no
          # annotations. The target decides; the patch's own kind and name are ignored.
          - target:
              group: apps
              kind: (Deployment|StatefulSet|DaemonSet)
            patch: |
              apiVersion: apps/v1
              kind: Deployment
              metadata:
                name: any
                annotations:
                  keyturn.dev/follow: "*"
