# Every kind of step, and an abort.
apiVersion: v1
kind: Service
metadata: {name: live}
spec: {selector: {app: shop}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: next}
spec: {selector: {app: shop}, ports: [{port: 80}]}
---
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata: {name: check}
spec:
  args: [{name: a, value: b}]
  metrics:
    - name: up
      successCondition: result[0] > 50
      provider: {prometheus: {address: "http://prometheus", query: "vector({{args.a}})"}}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: shop}
spec:
  http:
    - name: main
      route: [{destination: {host: live}, weight: 100}, {destination: {host: next}, weight: 0}]
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: shop}
spec:
  replicas: 4
  progressDeadlineSeconds: 60
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec: {containers: [{name: shop, image: "shop:1", ports: [{name: admin, containerPort: 9000}]}]}
  strategy:
    canary:
      stableService: live
      canaryService: next
      analysis: {templates: [{templateName: check}], args: [{name: a, value: c}], dryRun: [{metricName: up}], measurementRetention: [{metricName: up, limit: 2}]}
      trafficRouting:
        managedRoutes: [{name: beta}, {name: copy}]
        istio: {virtualService: {name: shop, routes: [main]}}
      steps:
        - setWeight: 25
        - setCanaryScale: {weight: 50}
        - setHeaderRoute: {name: beta, match: [{headerName: x-beta, headerValue: {exact: "yes"}}]}
        - setMirrorRoute: {name: copy, match: [{path: {prefix: /}}]}
        - analysis: {templates: [{templateName: check}], args: [{name: a, value: c}], dryRun: [{metricName: up}], measurementRetention: [{metricName: up, limit: 2}]}
        - experiment:
            duration: 10s
            templates: [{name: trial, specRef: canary}]
            analyses: [{name: check, templateName: check, args: [{name: a, value: c}]}]
        - plugin: {name: penstock/gate, config: {url: "http://hooks/gate"}}
        - pause: {duration: 10}
---
wait: 30
---
kind: Rollout
metadata: {name: shop}
spec: {template: {spec: {containers: [{name: shop, image: "shop:2"}]}}}
---
wait: 180
---
kind: Rollout
metadata: {name: shop}
spec: {template: {spec: {containers: [{name: shop, image: "shop:unready"}]}}}
---
wait: 90
