{{- /* What the operator needs of namespaced kinds, for each API that is switched on. */}}
{{- define "penstock.rules" -}}
- apiGroups: [""]
  resources: [events]
  verbs: [create]
# Notifications, for releases of every kind.
- apiGroups: [""]
  resources: [configmaps, secrets]
  verbs: [get, list, watch]
- apiGroups: [flagger.app]
  resources: [alertproviders]
  verbs: [get, list, watch]
# The history of releases.
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [get, list, watch, create, delete]
# A group steers members of any kind by their annotations, whichever install serves them.
- apiGroups: [flagger.app, argoproj.io, datadoghq.com]
  resources: [canaries, rollouts, extendeddaemonsets]
  verbs: [list, watch, patch]
- apiGroups: [penstock.dev]
  resources: [releasegroups]
  verbs: [get, list, watch]
- apiGroups: [penstock.dev]
  resources: [releasegroups/status]
  verbs: [patch]
# An approval is deleted once it is spent.
- apiGroups: [penstock.dev]
  resources: [releaseapprovals]
  verbs: [get, list, watch, delete]
# Each external metric is a resource of its own.
- apiGroups: [external.metrics.k8s.io]
  resources: ["*"]
  verbs: [get, list]
{{- if .Values.apis.canary }}
# Only its events say why a DaemonSet or a StatefulSet cannot create a pod.
- apiGroups: [""]
  resources: [events]
  verbs: [list]
# Canaries. Only a Canary's metadata is ever patched. Where admission checks owner references,
# setting one takes the finalizers subresource, and changing one takes delete.
- apiGroups: [flagger.app]
  resources: [canaries, canaries/status]
  verbs: [get, list, watch, patch]
- apiGroups: [flagger.app]
  resources: [canaries/finalizers]
  verbs: [update]
- apiGroups: [flagger.app]
  resources: [metrictemplates]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [services, configmaps, secrets]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [apps]
  resources: [deployments, daemonsets, statefulsets]
  verbs: [get, list, watch, create, patch, delete]
# A StatefulSet does not replace an unready pod of a template that was taken back.
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, delete]
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [keda.sh]
  resources: [scaledobjects]
  verbs: [get, list, watch, create, patch, delete]
{{- end }}
{{- if .Values.apis.rollout }}
# Rollouts. Pods get ephemeral metadata and are evicted in a restart, and an Experiment has
# Services of its own.
- apiGroups: [argoproj.io]
  resources: [rollouts, rollouts/status]
  verbs: [get, list, watch, patch]
- apiGroups: [argoproj.io]
  resources: [analysisruns, experiments]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [argoproj.io]
  resources: [rollouts/finalizers, analysisruns/finalizers, experiments/finalizers]
  verbs: [update]
- apiGroups: [argoproj.io]
  resources: [analysistemplates]
  verbs: [get, list, watch]
- apiGroups: [apps]
  resources: [replicasets]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get, list, watch, patch]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch, create, delete]
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, patch]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [""]
  resources: [podtemplates]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [services]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [gateway.networking.k8s.io]
  resources: [grpcroutes, tcproutes, tlsroutes]
  verbs: [get, list, watch, patch]
{{- end }}
{{- if or .Values.apis.canary .Values.apis.rollout }}
{{- $verbs := print "[get, list, watch, " (ternary "create, delete, " "" (not (not .Values.apis.canary))) "patch]" }}
# Routes. A Canary makes its own, and a Rollout edits the user's.
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [get, list, watch]
- apiGroups: [traefik.io, traefik.containo.us]
  resources: [traefikservices]
  verbs: {{ $verbs }}
- apiGroups: [projectcontour.io]
  resources: [httpproxies]
  verbs: {{ $verbs }}
- apiGroups: [networking.istio.io]
  resources: [virtualservices, destinationrules]
  verbs: {{ $verbs }}
- apiGroups: [gateway.networking.k8s.io]
  resources: [httproutes]
  verbs: {{ $verbs }}
- apiGroups: [networking.k8s.io]
  resources: [ingresses]
  verbs: [get, list, watch, create, patch, delete]
{{- if .Values.aws.verifyTargetGroups }}
- apiGroups: [elbv2.k8s.aws]
  resources: [targetgroupbindings]
  verbs: [get, list, watch]
{{- end }}
{{- end }}
{{- if .Values.apis.daemonset }}
# ExtendedDaemonSets.
- apiGroups: [datadoghq.com]
  resources:
    - extendeddaemonsets
    - extendeddaemonsets/status
    - extendeddaemonsetreplicasets/status
    - extendeddaemonsetsettings
    - extendeddaemonsetsettings/status
  verbs: [get, list, watch, patch]
- apiGroups: [datadoghq.com]
  resources: [extendeddaemonsetreplicasets]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [datadoghq.com]
  resources: [extendeddaemonsets/finalizers, extendeddaemonsetreplicasets/finalizers]
  verbs: [update]
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [podtemplates]
  verbs: [get, list, watch, create, patch]
- apiGroups: [apps]
  resources: [daemonsets]
  verbs: [get, list, watch]
{{- end }}
{{- end }}

{{- /* The same for cluster-scoped kinds. Only a policy's status is ever written. */}}
{{- define "penstock.clusterRules" -}}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list, watch]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames:
    - flagger-leader-election
    - {{ list "argo-rollouts-controller-lock" .Values.instanceId | compact | join "-" | quote }}
    - extendeddaemonset-lock
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [deployments]
  resourceNames: [flagger, argo-rollouts, extendeddaemonset]
  verbs: [list, watch]
- apiGroups: [penstock.dev]
  resources: [releasepolicies]
  verbs: [get, list, watch]
{{- if not .Values.namespace }}
- apiGroups: [penstock.dev]
  resources: [releasepolicies/status]
  verbs: [patch]
{{- end }}
# For a policy's namespaceSelector.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
{{- if .Values.apis.rollout }}
- apiGroups: [argoproj.io]
  resources: [clusteranalysistemplates]
  verbs: [get, list, watch]
{{- end }}
{{- if .Values.apis.daemonset }}
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch]
{{- end }}
{{- end }}

{{- /* What the dashboard watches for all viewers. It writes nothing, and reads no Secret. */}}
{{- define "penstock.dashboardRules" -}}
- apiGroups: [""]
  resources: [events]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [get, list, watch]
- apiGroups: [penstock.dev]
  resources: [releasegroups]
  verbs: [list, watch]
{{- if .Values.apis.canary }}
- apiGroups: [flagger.app]
  resources: [canaries]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [deployments, daemonsets, statefulsets]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [services]
  verbs: [list, watch]
{{- end }}
{{- if .Values.apis.rollout }}
- apiGroups: [argoproj.io]
  resources: [rollouts, analysisruns, experiments]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [deployments, replicasets]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [podtemplates]
  verbs: [get, list, watch]
{{- end }}
{{- if .Values.apis.daemonset }}
- apiGroups: [datadoghq.com]
  resources: [extendeddaemonsets, extendeddaemonsetreplicasets]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
{{- end }}
{{- end }}

{{- define "penstock.dashboardClusterRules" -}}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [list, watch]
{{- with .Values.dashboard.proxy }}
{{- if .userHeader }}
- apiGroups: [""]
  resources: [users]
  verbs: [impersonate]
{{- if .groups }}
- apiGroups: [""]
  resources: [groups]
  resourceNames: {{ toJson .groups }}
  verbs: [impersonate]
{{- end }}
{{- end }}
{{- end }}
{{- end }}
