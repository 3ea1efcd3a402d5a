{{- with .Values.keyturn }}
apiVersion: keyturn.dev/v1
kind: Config
metadata:
  name: keyturn
release: {{ $.Release.Name }}
namespace: {{ $.Release.Namespace }}
{{ toYaml . }}
{{- end }}
