# The canary is judged against the primary, on Traefik's own counters.
apiVersion: flagger.app/v1beta1
kind: Canary
metadata:
  name: shop
spec:
  provider: traefik
  targetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: shop
  service:
    port: 80
    targetPort: 8080
  analysis:
    interval: 1m
    threshold: 2
    stepWeight: 10
    maxWeight: 50
    metrics:
      - name: request-success-rate
        thresholdRange:
          min: 99
        compare: {}
      # A request counts as slow above this limit, which must be where a bucket ends.
      - name: request-duration
        thresholdRange:
          max: 300
        compare: {}
