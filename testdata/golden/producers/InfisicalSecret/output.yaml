apiVersion: secrets.infisical.com/v1alpha1
kind: InfisicalSecret
metadata:
  name: source
  namespace: operators
spec:
  managedSecretReference: {secretName: db, secretNamespace: apps}
  managedKubeSecretReferences:
  - {secretName: listed, secretNamespace: apps}
  - {secretName: far, secretNamespace: other}
  managedKubeConfigMapReferences:
  - {configMapName: settings, configMapNamespace: apps}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    keyturn.dev/follow: configmap/settings,secret/db,secret/far,secret/listed
spec:
  template:
    spec:
      containers:
      - name: app
        envFrom:
        - secretRef:
            name: db
        - secretRef:
            name: listed
        - secretRef:
            name: far
        - configMapRef:
            name: settings
