apiVersion: keyturn.dev/v1
kind: Config
metadata:
  name: keyturn
  annotations:
    config.kubernetes.io/function: |
      exec:
        path: keyturn
