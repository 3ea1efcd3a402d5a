# Applies what render.sh wrote to rendered/shop.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: shop
  namespace: flux-system
spec:
  interval: 10m
  sourceRef:
    kind: GitRepository
    name: flux-system
  path: ./rendered/shop
  targetNamespace: shop
  prune: true
  wait: true
  decryption:
    provider: sops
    secretRef:
      name: sops-age
