# The canary gets no live traffic for five checks, and then all of it while the primary is updated.
apiVersion: flagger.app/v1beta1
kind: Canary
metadata:
  name: shop
spec:
  provider: gatewayapi:v1
  targetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: shop
  service:
    port: 80
    targetPort: 8080
    hosts: [shop.example.com]
    # The lab's Gateway. On another cluster, name your own.
    gatewayRefs:
      - name: traefik
        namespace: default
  analysis:
    interval: 1m
    threshold: 3
    iterations: 5
    # Send your own test load to the Service shop-canary, or the checks have nothing to measure.
    # These read the histogram http_request_duration_seconds, which your application must export.
    metrics:
      - name: request-success-rate
        thresholdRange:
          min: 99
      - name: request-duration
        thresholdRange:
          max: 500
