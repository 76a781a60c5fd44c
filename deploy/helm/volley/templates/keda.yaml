{{- if .Values.keda.enabled }}
{{- $config := include "volley.config" . | fromYaml }}
{{- $pipelines := $config.pipelines | default (list $config) }}
{{- if and .Values.keda.stream (gt (len $pipelines) 1) }}
{{- fail "keda.stream is for one pipeline; leave it out" }}
{{- end }}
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
    {{- range $pipelines }}
    {{- $name := required "keda.enabled needs config.name, or a name for each of config.pipelines" .name | toString }}
    - type: nats-jetstream
      metadata:
        natsServerMonitoringEndpoint: {{ include "volley.monitoringEndpoint" $ | quote }}
        account: {{ $.Values.keda.account | quote }}
        stream: {{ $.Values.keda.stream | default (printf "VOLLEY_%s_IN" (upper $name)) | quote }}
        consumer: {{ $name | quote }}
        lagThreshold: {{ int $.Values.keda.lagThreshold | quote }}
    {{- end }}
{{- end }}
