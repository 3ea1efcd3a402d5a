apiVersion: apps/v1
kind: Deployment
metadata:
  name: argocd-repo-server
spec:
  template:
    spec:
      initContainers:
        # Named only to keep it first.
        - name: copyutil
        # Gives the sidecar the helm that this Argo CD renders with.
        - name: keyturn-copy-helm
          image: argocd # kustomization.yaml puts the repo-server's image here.
          command: [/bin/cp, /usr/local/bin/helm, /opt/keyturn/helm]
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: keyturn-bin
              mountPath: /opt/keyturn
      containers:
        # Named only to keep it first, where other patches and kubectl logs look.
        - name: argocd-repo-server
        - name: keyturn
          image: keyturn # Set with images, in your kustomization.
          command: [/var/run/argocd/argocd-cmp-server]
          env:
            - name: KEYTURN_HASH_KEY
              valueFrom:
                secretKeyRef: {name: keyturn-hash-key, key: key}
            - name: KEYTURN_HELM
              value: /opt/keyturn/helm
            - name: HOME
              value: /tmp
            - name: HELM_REPOSITORY_CONFIG
              value: /etc/keyturn/helm/repositories.yaml
            - name: HELM_REGISTRY_CONFIG
              value: /etc/keyturn/helm/registry.json
          resources:
            requests: {cpu: 10m, memory: 128Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 999
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: var-files
              mountPath: /var/run/argocd
            - name: plugins
              mountPath: /home/argocd/cmp-server/plugins
            - name: keyturn-plugin
              mountPath: /home/argocd/cmp-server/config/plugin.yaml
              subPath: plugin.yaml
            - name: keyturn-helm
              mountPath: /etc/keyturn/helm
              readOnly: true
            - name: keyturn-bin
              mountPath: /opt/keyturn
              readOnly: true
            - name: keyturn-tmp
              mountPath: /tmp
      volumes:
        - name: keyturn-plugin
          configMap:
            name: keyturn-plugin
        - name: keyturn-helm
          secret:
            secretName: keyturn-helm
            optional: true
        - name: keyturn-bin
          emptyDir: {}
        # Never the repo-server's own tmp, which holds every repository.
        - name: keyturn-tmp
          emptyDir: {}
