# An Experiment by itself, with templates that include others.
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: check}
spec:
  templates: [{templateName: shared, clusterScope: true}]
  args: [{name: a, value: b}]
  metrics:
    - name: up
      successCondition: result[0] > 50
      provider: {prometheus: {address: "http://prometheus", query: "vector({{args.a}})"}}
---
apiVersion: argoproj.io/v1alpha1
kind: ClusterAnalysisTemplate
metadata: {name: shared}
spec:
  args: [{name: a, value: b}]
  metrics:
    - name: wide
      successCondition: result[0] > 50
      provider: {prometheus: {address: "http://prometheus", query: "vector({{args.a}})"}}
---
apiVersion: argoproj.io/v1alpha1
kind: Experiment
metadata: {name: trial}
spec:
  duration: 30s
  analyses: [{name: check, templateName: check, args: [{name: a, value: c}]}]
  templates:
    - name: good
      selector: {matchLabels: {app: shop}}
      template:
        metadata: {labels: {app: shop}}
        spec: {containers: [{name: shop, image: "shop:1", ports: [{name: admin, containerPort: 9000}]}]}
---
apiVersion: argoproj.io/v1alpha1
kind: Experiment
metadata: {name: stuck}
spec:
  templates:
    - name: bad
      selector: {matchLabels: {app: shop}}
      template:
        metadata: {labels: {app: shop}}
        spec: {containers: [{name: shop, image: "shop:crash", ports: [{name: admin, containerPort: 9000}]}]}
---
wait: 120
