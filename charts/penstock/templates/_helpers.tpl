{{- define "penstock.name" -}}
{{- $default := ternary .Release.Name (print .Release.Name "-penstock") (contains "penstock" .Release.Name) -}}
{{- .Values.fullnameOverride | default $default | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "penstock.dashboardName" -}}
{{ include "penstock.name" . | trunc 53 | trimSuffix "-" }}-dashboard
{{- end }}

{{- /* For cluster-scoped objects, since releases in two namespaces may share a name. */}}
{{- define "penstock.clusterName" -}}
{{ include "penstock.name" . }}:{{ .Release.Namespace }}
{{- end }}

{{- define "penstock.account" -}}
{{ .Values.serviceAccount.name | default (include "penstock.name" .) }}
{{- end }}

{{- define "penstock.selectorLabels" -}}
app.kubernetes.io/name: penstock
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "penstock.labels" -}}
{{ include "penstock.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "penstock.metadata" -}}
name: {{ include "penstock.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "penstock.labels" . | nindent 2 }}
{{- end }}

{{- /* For the Prometheus operator's kinds, which it picks by namespace and labels. */}}
{{- define "penstock.monitoringMetadata" -}}
name: {{ include "penstock.name" .root }}
namespace: {{ .values.namespace | default .root.Release.Namespace | quote }}
labels:
  {{- merge (deepCopy (.values.additionalLabels | default dict)) (include "penstock.labels" .root | fromYaml) | toYaml | nindent 2 }}
{{- end }}

{{- /* The APIs that are switched on, with commas. */}}
{{- define "penstock.apis" -}}
{{- $on := list -}}
{{- range $api, $enabled := .Values.apis }}{{ if $enabled }}{{ $on = append $on $api }}{{ end }}{{ end -}}
{{- join "," $on | required "every API is switched off: set apis.canary, apis.rollout or apis.daemonset" -}}
{{- end }}

{{- define "penstock.image" -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion -}}
image: {{ print .Values.image.repository (empty .Values.image.digest | ternary (print ":" $tag) (print "@" .Values.image.digest)) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- /* A role and its binding, to the operator's account unless `account` names another. */}}
{{- define "penstock.role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "penstock.labels" .root | nindent 4 }}
rules:
  {{- .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "penstock.labels" .root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .kind }}
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: {{ .account | default (include "penstock.account" .root) }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{- /* The namespaces that an admission policy is for: those that this install serves. */}}
{{- define "penstock.namespaceSelector" -}}
namespaceSelector:
  {{- if .Values.namespace }}
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: In
      values: {{ .Values.namespace | nospace | splitList "," | compact | toJson }}
  {{- else }} {}
  {{- end }}
{{- end }}
