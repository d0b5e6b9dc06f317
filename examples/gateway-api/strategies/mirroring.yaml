# For one check the canary gets copies of requests, whose answers are thrown away. Weights follow.
# Use this only where serving a request twice does no harm.
# The Gateway must support RequestMirror filters, which Traefik does not.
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
    # Name your own Gateway.
    gatewayRefs:
      - name: edge
        namespace: default
  analysis:
    interval: 1m
    threshold: 3
    mirror: true
    mirrorWeight: 50
    stepWeight: 20
    maxWeight: 60
    # These read the histogram http_request_duration_seconds, which your application must export.
    metrics:
      - name: request-success-rate
        thresholdRange:
          min: 99
      - name: request-duration
        thresholdRange:
          max: 500
