# The percentage of the canary's replies whose status matches the variable `status`.
apiVersion: flagger.app/v1beta1
kind: MetricTemplate
metadata:
  name: status-share
spec:
  provider:
    type: prometheus
    address: http://prometheus:9090
  query: |
    {{- /* With no reply of that status there is no series, so count it as 0. */ -}}
    100 * (
      sum(rate(traefik_service_requests_total{
        service=~"{{ namespace }}-{{ service }}-canary-[0-9]+@kubernetescrd",
        code=~"{{ variables.status }}"
      }[{{ interval }}])) or vector(0)
    ) / sum(rate(traefik_service_requests_total{
      service=~"{{ namespace }}-{{ service }}-canary-[0-9]+@kubernetescrd"
    }[{{ interval }}]))
