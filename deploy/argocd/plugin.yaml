# Read by the sidecar from /home/argocd/cmp-server/config/plugin.yaml; not an
# object to apply. With no discover rule, only an Application that names the
# plugin uses it.
apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: keyturn
spec:
  generate:
    command: [/usr/local/bin/keyturn-argocd, generate]
  parameters:
    dynamic:
      command: [/usr/local/bin/keyturn-argocd, parameters]
