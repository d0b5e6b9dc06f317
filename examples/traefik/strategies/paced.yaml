# Each step lasts until the evidence rules out a rise to 0.5% errors, or shows the canary worse.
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
    # How often the evidence is looked at, and no longer how long a step takes.
    interval: 10s
    threshold: 6
    stepWeight: 10
    maxWeight: 50
    metrics:
      - name: request-success-rate
        thresholdRange:
          min: 99
        compare:
          # As Prometheus is set to scrape Traefik.
          scrapeInterval: 5s
          ruleOut:
            percent: 0.5
            factor: 5
            longest: 2h
