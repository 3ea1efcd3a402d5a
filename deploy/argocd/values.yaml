# Values for Argo CD's Helm chart (argo/argo-cd). Helm replaces lists: if you
# already set repoServer.initContainers, repoServer.extraContainers or
# repoServer.volumes, add these entries to yours.
configs:
  cmp:
    create: true
    plugins:
      keyturn:
        generate:
          command: [/usr/local/bin/keyturn-argocd, generate]
        parameters:
          dynamic:
            command: [/usr/local/bin/keyturn-argocd, parameters]

repoServer:
  initContainers:
    # Gives the sidecar the helm that this Argo CD renders with. The chart fills
    # in the image as it does the repo-server's.
    - name: keyturn-copy-helm
      image: >-
        {{ .Values.repoServer.image.repository | default .Values.global.image.repository }}:{{
        .Values.repoServer.image.tag | default .Values.global.image.tag | default .Chart.AppVersion }}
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
  extraContainers:
    - name: keyturn
      image: keyturn # Replace with the image that you pushed.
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
          subPath: keyturn.yaml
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
        name: argocd-cmp-cm
    - name: keyturn-helm
      secret:
        secretName: keyturn-helm
        optional: true
    - name: keyturn-bin
      emptyDir: {}
    # Never the repo-server's own tmp, which holds every repository.
    - name: keyturn-tmp
      emptyDir: {}
