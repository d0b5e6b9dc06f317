{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "penstock.name" . }}
  namespace: {{ .Values.podMonitor.namespace | default .Release.Namespace | quote }}
  labels:
    {{- merge (deepCopy (.Values.podMonitor.additionalLabels | default dict)) (include "penstock.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  namespaceSelector:
    matchNames: [{{ .Release.Namespace | quote }}]
  selector:
    matchLabels:
      {{- include "penstock.selectorLabels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      interval: {{ .Values.podMonitor.interval }}
      honorLabels: {{ .Values.podMonitor.honorLabels }}
{{- end }}
