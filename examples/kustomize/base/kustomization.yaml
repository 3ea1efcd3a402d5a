apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - secret.yaml
  - deployment.yaml
# kustomize hashes this one itself, so keyturn leaves it alone.
secretGenerator:
  - name: session
    literals:
      - SESSION_KEY=example-only
