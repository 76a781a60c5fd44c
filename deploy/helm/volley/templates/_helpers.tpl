{{- define "volley.labels" -}}
app.kubernetes.io/name: volley
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "volley.config" -}}
{{- $own := dict "listen" "0.0.0.0:9464" "drain_timeout" (printf "%ds" (int .Values.drainSeconds)) }}
{{- if .Values.secrets.natsCreds }}{{ $_ := set $own "nats_creds" "/etc/nats/user.creds" }}{{ end }}
{{- toYaml (merge $own .Values.config (include "volley.inherited" . | fromYaml)) }}
{{- end }}

{{/* Version 0.1.0 gave every release this name and model. One that still relies on them keeps them. */}}
{{- define "volley.inherited" -}}
{{- $installed := lookup "v1" "ConfigMap" .Release.Namespace .Release.Name | dig "data" "volley.yaml" "" | fromYaml }}
{{- if not .Values.config.pipelines }}
{{- range $key, $value := dict "name" "fraud" "model" "grpc://triton:8001/fraud" }}
{{- if eq (get $installed $key | toString) $value }}
{{ $key }}: {{ $value }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- define "volley.monitoringEndpoint" -}}
{{- $parts := splitn ":" 2 .Values.keda.monitoringEndpoint }}
{{- if or (contains "." $parts._0) (hasPrefix "[" $parts._0) }}
{{- .Values.keda.monitoringEndpoint }}
{{- else }}
{{- printf "%s.%s.svc:%s" $parts._0 .Release.Namespace ($parts._1 | default "8222") }}
{{- end }}
{{- end }}
