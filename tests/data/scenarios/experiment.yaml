# An Experiment by itself, with templates that include others.
apiVersion: v1
kind: Secret
metadata: {name: keys}
data: {api-key: b25l, app-key: dHdv}
---
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: check}
spec:
  templates: [{templateName: shared, clusterScope: true}]
  args: [{name: a, value: b}, {name: key, value: b}]
  metrics:
    - name: up
      successCondition: result[0] > 50
      provider: {prometheus: {address: "http://prometheus", query: "vector({{args.a}})"}}
    - {name: own-datadog, provider: {datadog: {apiVersion: v2, queries: {a: b}, secretRef: {name: keys, namespaced: true}}}}
    - {name: own-web, provider: {web: {url: "http://web", method: POST, authentication: {basicAuth: {username: a, password: b}}}}}
  measurementRetention: [{metricName: own-web, limit: 2}]
---
apiVersion: argoproj.io/v1alpha1
kind: ClusterAnalysisTemplate
metadata: {name: shared}
spec:
  args: [{name: wide, valueFrom: {secretKeyRef: {name: keys, key: api-key}}}]
  metrics:
    - name: wide
      successCondition: result[0] > 50
      provider: {prometheus: {address: "http://prometheus", query: "vector({{args.a}})"}}
    - {name: wide-datadog, provider: {datadog: {apiVersion: v2, queries: {a: b}, secretRef: {name: keys, namespaced: true}}}}
    - {name: wide-web, provider: {web: {url: "http://web", method: POST, authentication: {basicAuth: {username: a, password: b}}}}}
  measurementRetention: [{metricName: wide-web, limit: 2}]
---
apiVersion: argoproj.io/v1alpha1
kind: Experiment
metadata: {name: trial}
spec:
  duration: 30s
  analyses: [{name: check, templateName: check, args: [{name: a, value: c}, {name: key, valueFrom: {secretKeyRef: {name: keys, key: app-key}}}]}]
  measurementRetention: [{metricName: up, limit: 2}]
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
