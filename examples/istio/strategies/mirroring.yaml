# For one check the canary gets copies of requests, whose answers are thrown away. Weights follow.
# Use this only where serving a request twice does no harm.
apiVersion: flagger.app/v1beta1
kind: Canary
metadata:
  name: shop
spec:
  provider: istio
  targetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: shop
  service:
    port: 80
    targetPort: 8080
    hosts: [shop.example.com]
    gateways: [shop, mesh]
    timeout: 15s
  analysis:
    interval: 1m
    threshold: 3
    mirror: true
    mirrorWeight: 50
    stepWeight: 20
    maxWeight: 60
    metrics:
      - name: request-success-rate
        thresholdRange:
          min: 99
      - name: request-duration
        thresholdRange:
          max: 500
