apiVersion: keyturn.dev/v1
kind: Config
retain: [argocd]
