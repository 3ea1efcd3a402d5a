{{- if .Values.rbac.create }}
{{- $kind := empty .Values.namespaces | ternary "ClusterRole" "Role" }}
{{- range $namespace := .Values.namespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ include "keyturn.qualifiedName" $ }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "keyturn.labels" $ | nindent 4 }}
{{ include "keyturn.rules" $ }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ include "keyturn.qualifiedName" $ }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "keyturn.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "keyturn.qualifiedName" $ }}
{{ include "keyturn.subjects" $ }}
{{- end }}
{{- end }}
