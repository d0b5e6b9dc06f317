{{- if and .Values.rbac.create .Values.rbac.aggregate }}
{{- /* The status subresources are where the kubectl plugins send their commands. */}}
{{- $kinds := dict
  "canary" (dict "group" "flagger.app" "resources" (list "canaries" "metrictemplates" "alertproviders"))
  "rollout" (dict "group" "argoproj.io" "resources" (list "rollouts" "rollouts/scale" "rollouts/status" "analysistemplates" "analysisruns" "experiments"))
  "daemonset" (dict "group" "datadoghq.com" "resources" (list "extendeddaemonsets" "extendeddaemonsetreplicasets" "extendeddaemonsetreplicasets/status" "extendeddaemonsetsettings")) }}
{{- range $role, $verbs := dict "view" "[get, list, watch]" "edit" "[create, update, patch, delete, deletecollection]" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "penstock.clusterName" $ }}:{{ $role }}
  labels:
    {{- include "penstock.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  {{- range $api := include "penstock.apis" $ | splitList "," }}
  - apiGroups: [{{ (get $kinds $api).group }}]
    resources: [{{ join ", " (get $kinds $api).resources }}]
    verbs: {{ $verbs }}
  {{- end }}
  - apiGroups: [penstock.dev]
    resources: [releasegroups{{ if eq $role "view" }}, releaseapprovals{{ end }}]
    verbs: {{ $verbs }}
{{- end }}
{{- end }}
{{- if .Values.rbac.create }}
---
# Part of no other role, so that whoever may edit a release may not approve it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "penstock.clusterName" . }}:approve
  labels:
    {{- include "penstock.labels" . | nindent 4 }}
rules:
  - apiGroups: [penstock.dev]
    resources: [releaseapprovals]
    verbs: [get, list, watch, create, delete]
{{- end }}
