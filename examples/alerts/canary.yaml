# For the Deployment and the IngressRoute of ../traefik.
apiVersion: flagger.app/v1beta1
kind: Canary
metadata:
  name: shop
spec:
  provider: traefik
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: shop}
  service: {port: 80, targetPort: 8080}
  analysis:
    interval: 1m
    threshold: 3
    stepWeight: 20
    maxWeight: 60
    metrics:
      - name: request-success-rate
        thresholdRange: {min: 99}
    alerts:
      - name: every release
        providerRef: {name: team-chat}
      - name: failures only
        severity: error
        providerRef: {name: on-call}
