apiVersion: keyturn.dev/v1
kind: Config
metadata:
  name: keyturn
  annotations:
    postrenderer.helm.sh/postrender-filename: chart/templates/keyturn.yaml
release: demo
namespace: apps
tls:
  enabled: true
  issuerRef: {name: vault, kind: ClusterIssuer}
---
apiVersion: v1
kind: Service
metadata:
  name: web
  annotations:
    postrenderer.helm.sh/postrender-filename: chart/templates/web.yaml
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    spec:
      containers:
      - name: app
      volumes:
      - name: certs
        secret:
          secretName: demo.tls
