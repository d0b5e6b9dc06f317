apiVersion: penstock.dev/v1alpha1
kind: ReleasePolicy
metadata:
  name: year-end
spec:
  namespaceSelector:
    matchLabels: {env: production}
  freeze:
    reason: the year-end sale
    from: "2027-12-20T00:00:00+01:00"
    until: "2028-01-03T09:00:00+01:00"
