# The intervals are short so that a release takes seconds. Production wants a minute or so.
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
  progressDeadlineSeconds: 60
  service:
    port: 80
    targetPort: 8080
  analysis:
    # Longer than Traefik's two-second reload plus two scrapes, so each check has data.
    interval: 4s
    # Roll back after this many failed checks.
    threshold: 3
    # The canary gets 20%, 40% and 60% of the traffic, and is then promoted.
    stepWeight: 20
    maxWeight: 60
    metrics:
      # The percentage of answers that are not 5xx.
      - name: request-success-rate
        interval: 5s
        thresholdRange:
          min: 99
      # The 99th percentile, in milliseconds. One of Traefik's buckets ends at 300.
      - name: request-duration
        interval: 5s
        thresholdRange:
          max: 300
