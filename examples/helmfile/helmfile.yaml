templates:
  keyturn:
    postRenderer: keyturn
    # Helm tells a post-renderer neither of these.
    postRendererArgs:
      - --namespace={{ .Release.Namespace }}
      - --release={{ .Release.Name }}

releases:
  - name: shop
    namespace: shop
    chart: ../argocd/shop
    inherit:
      - template: keyturn
    values:
      - password: example-only
