# Judges a Rollout's new revision against the stable one, on Traefik's counters.
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: no-worse
spec:
  args:
    - name: prometheus
      value: http://prometheus.monitoring:9090
    # Traefik names each Service <namespace>-<name>-<port>.
    - name: canary
    - name: stable
  metrics:
    - name: errors
      interval: 1m
      count: 5
      provider:
        plugin:
          penstock/compare:
            prometheus:
              address: "{{args.prometheus}}"
            min: 99
            canary:
              requests: traefik_service_requests_total{service="{{args.canary}}@kubernetescrd"}
              errors: traefik_service_requests_total{service="{{args.canary}}@kubernetescrd",code=~"5.."}
            primary:
              requests: traefik_service_requests_total{service="{{args.stable}}@kubernetescrd"}
              errors: traefik_service_requests_total{service="{{args.stable}}@kubernetescrd",code=~"5.."}
