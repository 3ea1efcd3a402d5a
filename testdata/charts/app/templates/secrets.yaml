{{- $name := include "app.name" . }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-db
data:
  password: {{ ternary .Values.password (b64enc .Values.password) .Values.broken | quote }}
---
{{- $live := lookup "v1" "Secret" .Release.Namespace (print $name "-generated") }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-generated
data:
  password: {{ dig "data" "password" (randAlphaNum 16 | b64enc) $live | quote }}
