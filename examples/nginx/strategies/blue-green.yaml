# The canary gets no live traffic for five checks, and then all of it while the primary is updated.
apiVersion: flagger.app/v1beta1
kind: Canary
metadata:
  name: shop
spec:
  provider: nginx
  targetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: shop
  ingressRef:
    apiVersion: networking.k8s.io/v1
    kind: Ingress
    name: shop
  service:
    port: 80
    targetPort: 8080
  analysis:
    interval: 1m
    threshold: 3
    iterations: 5
    # Requests to the Service shop-canary bypass the proxy and its metrics, so a hook judges.
    webhooks:
      - name: smoke-test
        # Any URL that tests the canary on a POST, and answers 200 if it is sound.
        url: http://shop-canary.default/smoke-test
