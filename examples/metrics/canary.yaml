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
      - name: good replies
        templateRef: {name: status-share}
        templateVariables: {status: "[23].."}
        interval: 1m
        thresholdRange: {min: 95}
      # Leave this one out if you have no Datadog.
      - name: restarts
        templateRef: {name: restarts}
        thresholdRange: {max: 0}
