apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "volley.labels" . | nindent 4 }}
spec:
  {{- if not .Values.keda.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "volley.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "volley.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ include "volley.config" . | sha256sum }}
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 10 }}
      enableServiceLinks: false
      automountServiceAccountToken: false
      serviceAccountName: {{ .Values.serviceAccountName | quote }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: worker
          image: {{ .Values.image | quote }}
          args: [run, --config, /etc/volley/volley.yaml]
          ports: [{name: http, containerPort: 9464}]
          env:
            {{- range $name, $value := .Values.env }}
            - {name: {{ $name | quote }}, value: {{ $value | quote }}}
            {{- end }}
          {{- with .Values.secrets.env }}
          envFrom: [{secretRef: {name: {{ . | quote }}}}]
          {{- end }}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 3, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 3}
          resources: {{ toJson .Values.resources }}
          securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: config, mountPath: /etc/volley, readOnly: true}
            {{- if .Values.secrets.natsCreds }}
            - {name: nats-creds, mountPath: /etc/nats, readOnly: true}
            {{- end }}
            {{- /* The root is read-only, and downloads and Python need somewhere to write. */}}
            {{- $mounted := list }}
            {{- range .Values.volumeMounts }}
            {{- $mounted = append $mounted (clean (default "" .mountPath)) }}
            - {{ toJson . }}
            {{- end }}
            {{- range list "data" "tmp" }}
            {{- if not (has (print "/" .) $mounted) }}
            - {name: volley-{{ . }}, mountPath: /{{ . }}}
            {{- end }}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ .Release.Name }}}}
        - {name: volley-data, emptyDir: {}}
        - {name: volley-tmp, emptyDir: {}}
        {{- with .Values.secrets.natsCreds }}
        - {name: nats-creds, secret: {secretName: {{ . | quote }}}}
        {{- end }}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
