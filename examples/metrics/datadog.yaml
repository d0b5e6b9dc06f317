# kubectl create secret generic datadog \
#   --from-literal=datadog_api_key=... --from-literal=datadog_application_key=...
apiVersion: flagger.app/v1beta1
kind: MetricTemplate
metadata:
  name: restarts
spec:
  provider:
    type: datadog
    # Your Datadog site. This one is the default.
    address: https://api.datadoghq.com
    secretRef:
      name: datadog
  # One series for each pod, and each must pass.
  query: |
    max:kubernetes.containers.restarts{kube_namespace:{{ namespace }},kube_deployment:{{ target }}} by {pod_name}
