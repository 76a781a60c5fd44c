apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "volley.labels" . | nindent 4 }}
spec:
  # A worker whose model is away is not ready, and its metrics matter most then.
  publishNotReadyAddresses: true
  selector: {{- include "volley.labels" . | nindent 4 }}
  ports: [{name: http, port: 9464, targetPort: http}]
