{{- if .Values.keda.enabled }}
{{- $name := required "keda.enabled needs config.name" .Values.config.name }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "volley.labels" . | nindent 4 }}
spec:
  scaleTargetRef: {name: {{ .Release.Name }}}
  minReplicaCount: {{ .Values.keda.minReplicas }}
  maxReplicaCount: {{ .Values.keda.maxReplicas }}
  triggers:
    - type: nats-jetstream
      metadata:
        natsServerMonitoringEndpoint: {{ .Values.keda.monitoringEndpoint | quote }}
        account: {{ .Values.keda.account | quote }}
        stream: {{ .Values.keda.stream | default (printf "VOLLEY_%s_IN" (upper $name)) | quote }}
        consumer: {{ $name | quote }}
        lagThreshold: {{ int .Values.keda.lagThreshold | quote }}
{{- end }}
