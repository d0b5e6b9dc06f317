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
logLevel: info

resources: {}
