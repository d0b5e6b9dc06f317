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
    name: {{ include "penstock.account" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{- if .Values.rbac.create }}
{{- $name := include "penstock.clusterName" . }}
{{- $clusterRules := include "penstock.clusterRules" . }}
{{- $rules := include "penstock.rules" . }}
{{- if and .Values.namespace (not (contains "," .Values.namespace)) }}
{{- include "penstock.role" (dict "root" . "kind" "Role" "name" $name "namespace" .Values.namespace "rules" $rules) }}
{{- else }}
{{- $clusterRules = print $clusterRules "\n" $rules }}
{{- end }}
{{- include "penstock.role" (dict "root" . "kind" "ClusterRole" "name" $name "rules" $clusterRules) }}
{{- $leases := "- apiGroups: [coordination.k8s.io]\n  resources: [leases]\n  verbs: [get, list, watch, create, update]" }}
{{- include "penstock.role" (dict "root" . "kind" "Role" "name" (print (include "penstock.name" .) "-election") "namespace" .Release.Namespace "rules" $leases) }}
{{- end }}
