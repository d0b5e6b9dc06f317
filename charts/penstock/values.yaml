image:
  # No image is published: build one from the Dockerfile and push it to your registry.
  repository: penstock
  # Defaults to the chart's appVersion.
  tag: ""

# The router of Canaries that set no spec.provider.
meshProvider: istio
# The ingress class of generated Contour routes. Empty means none.
ingressClass: ""
# The prefix of the NGINX controller's annotations.
ingressAnnotationsPrefix: nginx.ingress.kubernetes.io
# The Prometheus for builtin metrics.
metricsServer: http://prometheus:9090
# Watch only this namespace. Empty means all.
namespace: ""
# The labels by which a target may select its pods, in order of preference.
selectorLabels: app,name,app.kubernetes.io/name
# How long pods are kept after their traffic has been routed away.
drainDelay: 15s
# Release changes to the ConfigMaps and Secrets that a target uses.
configTracking:
  enabled: true
logLevel: info
# Refuse references to MetricTemplates and AlertProviders in other namespaces.
noCrossNamespaceRefs: false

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
# Shown in every alert.
clusterName: ""
# The container's environment variables.
env: []

resources: {}
