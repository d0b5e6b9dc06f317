image:
  # Build it from the Dockerfile, and push it to your registry.
  repository: penstock
  # Defaults to the chart's appVersion.
  tag: ""
  # Such as sha256:… It outranks the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads and the others stand by.
replicaCount: 2

# Each switch covers the controller, its CRDs and its rights.
apis:
  canary: true
  rollout: true
  daemonset: true
crds:
  # They are upgraded with the chart, and never removed by it. Only one release can own them.
  install: true

# Serve only this namespace, with rights in it alone. Empty means all. A list with commas serves
# those, with cluster-wide rights.
namespace: ""
# Serve only objects whose labels match, such as "shard=a". Install one release for each shard.
shardSelector: ""
# Serve only those of Argo's objects that have this controller-instance-id label.
instanceId: ""
# Refuse references to templates, alert providers, routes and Secrets in other namespaces.
noCrossNamespaceRefs: false
# Address ranges that the URLs in manifests may reach. The narrowest decides, and loopback and
# link-local addresses are denied already.
egress:
  allow: []
  deny: []

# The router of Canaries that set no spec.provider.
meshProvider: istio
# The ingress class of generated Contour routes. Empty means none.
ingressClass: ""
# The prefix of the NGINX controller's annotations.
ingressAnnotationsPrefix: nginx.ingress.kubernetes.io
aws:
  # Ask AWS whether an ALB has its weights and targets before going on. The pod needs an AWS identity.
  verifyTargetGroups: false
# The Prometheus for builtin metrics.
metricsServer: http://prometheus:9090
# The labels by which a target may select its pods, in order of preference.
selectorLabels: app,name,app.kubernetes.io/name
# Copy the labels with these prefixes, or all with "*", to a Canary's primary objects.
includeLabelPrefix: ""
# How long pods are kept after their traffic has been routed away.
drainDelay: 15s
# Release changes to the ConfigMaps and Secrets that a target uses.
configTracking:
  enabled: true
# auto or manual, for ExtendedDaemonSet canaries that name no validation mode.
edsValidationMode: auto

# Report Ready, Reconciling and Stalled, so that Flux and helm --wait wait for a whole release.
readinessConditions: true
# string or integer. They can follow a Rollout only with an integer, which breaks Argo's kubectl
# plugin and dashboard.
rolloutObservedGeneration: string
# Keep a wait from passing before Penstock has seen a change to a release's Deployment, an approver
# from giving another's name, and a patch of a Rollout's status from getting round a ReleasePolicy. It takes
# Kubernetes 1.30, and is left out before that. The first slows a namespace that has hundreds of releases.
admissionPolicy:
  enabled: true

# Alerts and events of Canaries that name no destination of their own. A URL set here can be read
# in the Deployment: to keep it in a Secret, set SLACK_URL, MSTEAMS_URL or EVENT_WEBHOOK_URL in `env`.
slack:
  url: ""
  channel: ""
  user: flagger
  proxyUrl: ""
msteams:
  url: ""
  proxyUrl: ""
eventWebhook: ""
notifications:
  # Where argo-rollouts-notification-configmap and its Secret are. Defaults to the release's namespace.
  namespace: ""
  # Also read such a pair in each release's own namespace.
  selfService: false
# Shown in every stock message.
clusterName: ""

# The web dashboard, as a Deployment and a Service of its own. Everyone signs in, and RBAC decides
# what each sees and does.
dashboard:
  enabled: false
  # Where your Ingress serves it, such as https://penstock.example.com. Without this, it answers
  # only through kubectl port-forward.
  url: ""
  # For an authenticating proxy that names the user in a header. One that passes on a token which
  # the cluster accepts needs none of this.
  proxy:
    # Such as X-Forwarded-User. Setting it lets the dashboard impersonate users.
    userHeader: ""
    groupsHeader: X-Forwarded-Groups
    # The groups that count, and the only ones that it may impersonate.
    groups: []
    # A Secret whose key `secret` the proxy sends as X-Proxy-Secret.
    secretName: ""
  # With networkPolicy.enabled, the peers that may reach it. Empty means all.
  ingressFrom: []
  # Defaults to the operator's.
  resources: {}

logLevel: info
# json or text.
logFormat: json
extraArgs: []
# The container's environment variables.
env: []
extraVolumes: []
extraVolumeMounts: []
# Certificate authorities to trust besides the public ones, for metrics, webhooks and alerts: a
# ConfigMap or a Secret with PEM files. Restart the operator after changing it.
privateCA:
  configMap: ""
  secret: ""

# For /metrics. A ServiceMonitor brings it along.
service:
  enabled: false
  annotations: {}
# Use this or the PodMonitor. Their fields mean the same.
serviceMonitor:
  enabled: false
  namespace: ""
  interval: 15s
  additionalLabels: {}
  honorLabels: false
podMonitor:
  enabled: false
  # Defaults to the release's.
  namespace: ""
  interval: 15s
  additionalLabels: {}
  # If false, a series' own namespace label becomes exported_namespace.
  honorLabels: false
# Alerts for the series of either monitor.
prometheusRule:
  enabled: false
  namespace: ""
  additionalLabels: {}
  # A release is stuck once it has waited this long for the same thing, unless that is a person.
  stuckMinutes: 30
  # Where your copy of docs/how-to/runbook.md can be read. Defaults to the chart's home.
  runbookUrl: ""
# A ConfigMap for Grafana's dashboard sidecar.
grafanaDashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
networkPolicy:
  enabled: false
  # The peers that may scrape. Empty means all.
  ingressFrom: []
  # Egress rules, which must let it reach DNS, the API server, Prometheus and webhooks. Empty
  # means no limit.
  egress: []
podDisruptionBudget:
  enabled: true

rbac:
  create: true
  # Let the cluster's view, edit and admin roles cover the APIs that are switched on.
  aggregate: true
serviceAccount:
  create: true
  name: ""
  # For a cloud identity, such as eks.amazonaws.com/role-arn, iam.gke.io/gcp-service-account or
  # azure.workload.identity/client-id. Azure also needs azure.workload.identity/use in podLabels.
  annotations: {}

resources:
  requests:
    cpu: 20m
    memory: 64Mi
  limits:
    memory: 512Mi
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
fullnameOverride: ""
