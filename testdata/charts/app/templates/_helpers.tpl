{{- define "app.pod" -}}
containers:
  - name: app
    image: app
    env:
      - name: PASSWORD
        valueFrom:
          secretKeyRef:
            name: {{ .secret }}
            key: password
{{- with .tls }}
    volumeMounts:
      - {name: tls, mountPath: /etc/tls}
volumes:
  - name: tls
    secret:
      secretName: {{ . }}
{{- end }}
{{- end }}

{{- define "app.name" -}}
{{ .Release.Name | replace "." "-dot-" }}
{{- end }}
