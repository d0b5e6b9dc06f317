# A client that the canary has answered stays on it for the rest of the release.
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
    stepWeight: 20
    maxWeight: 60
    sessionAffinity:
      cookieName: shop-canary
      path: /
      maxAge: 3600
    metrics:
      - name: request-success-rate
        thresholdRange:
          min: 99
      - name: request-duration
        thresholdRange:
          max: 500
