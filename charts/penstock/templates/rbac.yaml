apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}
rules:
  - apiGroups: [flagger.app]
    resources: [canaries]
    # Only its finalizer is ever patched.
    verbs: [get, list, watch, patch]
  - apiGroups: [flagger.app]
    resources: [canaries/status]
    verbs: [patch]
  # For owner references that block deletion, where admission checks those.
  - apiGroups: [flagger.app]
    resources: [canaries/finalizers]
    verbs: [update]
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
    resources: [analysistemplates, clusteranalysistemplates]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [datadoghq.com]
    resources: [extendeddaemonsets, extendeddaemonsets/status, extendeddaemonsetreplicasets/status]
    verbs: [get, list, watch, patch]
  - apiGroups: [datadoghq.com]
    resources: [extendeddaemonsetreplicasets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [datadoghq.com]
    resources: [extendeddaemonsetsettings, extendeddaemonsetsettings/status]
    verbs: [get, list, watch, patch]
  - apiGroups: [datadoghq.com]
    resources: [extendeddaemonsets/finalizers, extendeddaemonsetreplicasets/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [get, list, watch, create, patch]
  # An Experiment's own Services go when it ends.
  - apiGroups: [""]
    resources: [services]
    verbs: [delete]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [""]
    resources: [services, configmaps, secrets]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments, daemonsets, statefulsets]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [keda.sh]
    resources: [scaledobjects]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [traefik.io, traefik.containo.us]
    resources: [traefikservices]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [flagger.app]
    resources: [metrictemplates, alertproviders]
    verbs: [get, list, watch]
  - apiGroups: [projectcontour.io]
    resources: [httpproxies]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [networking.istio.io]
    resources: [virtualservices, destinationrules]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [grpcroutes, tcproutes, tlsroutes]
    verbs: [get, list, watch, patch]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [get, list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ .Release.Name }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ .Release.Name }}
subjects:
  - kind: ServiceAccount
    name: {{ .Release.Name }}
    namespace: {{ .Release.Namespace }}
