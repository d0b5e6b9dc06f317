# The canary gets no live traffic for five checks, and then all of it while the primary is updated.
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
    iterations: 5
    # Send your own test load to the Service shop-canary, or the checks have nothing to measure.
    metrics:
      - name: request-success-rate
        thresholdRange:
          min: 99
      - name: request-duration
        thresholdRange:
          max: 500
