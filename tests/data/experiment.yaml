apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: errors
spec:
  args:
    - {name: about, value: nothing}
  metrics:
    - name: errors
      interval: 10s
      successCondition: len(result) == 0
      provider:
        prometheus: {address: "http://prometheus:9090", query: "unscraped {{args.about}}"}
---
apiVersion: argoproj.io/v1alpha1
kind: Experiment
metadata:
  name: trial
spec:
  duration: 1m
  templates:
    - name: old
      selector: {matchLabels: {app: shop}}
      template:
        metadata: {labels: {app: shop}}
        spec: {containers: [{name: shop, image: "shop:1"}]}
    - name: new
      replicas: 2
      service: {}
      selector: {matchLabels: {app: shop}}
      template:
        metadata: {labels: {app: shop}}
        spec:
          containers:
            - {name: shop, image: "shop:2", ports: [{containerPort: 80}, {containerPort: 81, name: admin}]}
