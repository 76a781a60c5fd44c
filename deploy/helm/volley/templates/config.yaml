apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "volley.labels" . | nindent 4 }}
data:
  volley.yaml: | {{- include "volley.config" . | nindent 4 }}
