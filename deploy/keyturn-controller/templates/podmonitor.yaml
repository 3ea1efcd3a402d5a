{{- if .Values.metrics.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "keyturn.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "keyturn.labels" . | nindent 4 }}
    {{- with .Values.metrics.podMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "keyturn.selector" . | nindent 6 }}
  podMetricsEndpoints:
    # The metrics' namespace label is the workload's, not the controller's.
    - port: metrics
      honorLabels: true
{{- end }}
