{{- range $role, $headless := dict "web" false "store" true }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "app.name" $ }}-{{ $role }}
spec:
  {{- if $headless }}
  clusterIP: None
  {{- end }}
  selector: {app: {{ $role }}, release: {{ $.Release.Name }}}
  ports: [{port: 443}]
{{- end }}
