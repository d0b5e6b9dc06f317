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
