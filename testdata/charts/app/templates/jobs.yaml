{{- if .Values.jobs }}
{{- $name := include "app.name" . }}
{{- range $role, $hook := dict "seed" "" "migrate" "post-install,pre-upgrade" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-{{ $role }}
  {{- with $hook }}
  annotations:
    helm.sh/hook: {{ . }}
  {{- end }}
spec:
  template:
    metadata:
      labels: {app: {{ $role }}}
    spec:
      restartPolicy: Never
      {{- include "app.pod" (dict "secret" (print $name "-db")) | nindent 6 }}
{{- end }}
{{- end }}
