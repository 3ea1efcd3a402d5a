{{- if .Values.rbac.create }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "keyturn.name" . }}-leader-election
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "keyturn.labels" . | nindent 4 }}
rules:
  # RBAC cannot limit create to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "keyturn.name" . }}]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "keyturn.name" . }}-leader-election
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "keyturn.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "keyturn.name" . }}-leader-election
{{ include "keyturn.subjects" . }}
{{- end }}
