# The front end is released only once its API is promoted. If either fails, both go back.
apiVersion: penstock.dev/v1alpha1
kind: ReleaseGroup
metadata:
  name: shop
spec:
  rollback: All
  waves:
    - name: back
      selector:
        matchLabels: {app.kubernetes.io/part-of: shop, tier: back}
    - name: front
      selector:
        matchLabels: {app.kubernetes.io/part-of: shop, tier: front}
