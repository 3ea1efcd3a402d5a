{{- $name := include "app.name" . }}
{{- range list (list "Deployment" "web" "db") (list "StatefulSet" "store" "db") (list "Deployment" "keeper" "generated") }}
{{- $kind := index . 0 }}
{{- $role := index . 1 }}
---
apiVersion: apps/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}-{{ $role }}
  labels:
    app.kubernetes.io/instance: {{ $.Release.Name }}
spec:
  {{- if eq $kind "StatefulSet" }}
  serviceName: {{ $name }}-store
  {{- end }}
  selector:
    matchLabels: {app: {{ $role }}, release: {{ $.Release.Name }}}
  template:
    metadata:
      labels: {app: {{ $role }}, release: {{ $.Release.Name }}}
    spec:
      {{- $tls := ternary "" $.Values.tlsSecret (eq $role "keeper") }}
      {{- include "app.pod" (dict "secret" (print $name "-" (index . 2)) "tls" $tls) | nindent 6 }}
{{- end }}
