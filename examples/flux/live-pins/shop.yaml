# Live pins for a HelmRelease. The annotation on the namespace is all that keyturn needs.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  annotations:
    keyturn.dev/live-pin: secret/*
---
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
