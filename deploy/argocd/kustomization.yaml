# List this directory under components, in the kustomization that installs Argo CD.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: keyturn-plugin
    files:
      - plugin.yaml
patches:
  - path: sidecar.yaml
replacements:
  - source:
      kind: Deployment
      name: argocd-repo-server
      fieldPath: spec.template.spec.containers.[name=argocd-repo-server].image
    targets:
      - select: {kind: Deployment, name: argocd-repo-server}
        fieldPaths:
          - spec.template.spec.initContainers.[name=keyturn-copy-helm].image
