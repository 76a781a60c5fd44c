{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ .Release.Name }}
  labels: {{ merge (include "volley.labels" . | fromYaml) .Values.serviceMonitor.labels | toJson }}
spec:
  selector:
    matchLabels: {{- include "volley.labels" . | nindent 6 }}
  endpoints: [{port: http, path: /metrics, interval: {{ .Values.serviceMonitor.interval | quote }}}]
{{- end }}
