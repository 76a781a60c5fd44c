{{- define "volley.labels" -}}
app.kubernetes.io/name: volley
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "volley.config" -}}
{{- $own := dict "listen" "0.0.0.0:9464" "drain_timeout" (printf "%ds" (int .Values.drainSeconds)) }}
{{- if .Values.secrets.natsCreds }}{{ $_ := set $own "nats_creds" "/etc/nats/user.creds" }}{{ end }}
{{- toYaml (merge $own .Values.config) }}
{{- end }}
