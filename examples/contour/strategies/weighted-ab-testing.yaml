# The canary gets 20%, 40% and 60% of the requests that match, and no others.
apiVersion: flagger.app/v1beta1
kind: Canary
metadata:
  name: shop
spec:
  provider: contour
  targetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: shop
  service:
    port: 80
    targetPort: 8080
    timeout: 15s
    retries:
      attempts: 2
      perTryTimeout: 5s
      retryOn: connect-failure,reset
  analysis:
    interval: 1m
    threshold: 3
    stepWeight: 20
    maxWeight: 60
    match:
      - headers:
          x-canary:
            exact: insider
    metrics:
      - name: request-success-rate
        thresholdRange:
          min: 99
      - name: request-duration
        thresholdRange:
          max: 500
