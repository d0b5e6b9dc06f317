# Releases in quick succession, one that fails, and a way back.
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
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec: {containers: [{name: shop, image: "shop:1", ports: [{name: admin, containerPort: 9000}]}]}
  strategy:
    blueGreen:
      activeService: live
      previewService: next
      scaleDownDelaySeconds: 100
      prePromotionAnalysis: {templates: [{templateName: check}], args: [{name: a, value: c}], dryRun: [{metricName: up}], measurementRetention: [{metricName: up, limit: 2}]}
      postPromotionAnalysis: {templates: [{templateName: check}], args: [{name: a, value: c}], measurementRetention: [{metricName: up, limit: 2}]}
---
wait: 30
---
kind: Rollout
metadata: {name: shop}
spec: {template: {spec: {containers: [{name: shop, image: "shop:2"}]}}}
---
wait: 40
---
kind: Rollout
metadata: {name: shop}
spec: {template: {spec: {containers: [{name: shop, image: "shop:3"}]}}}
---
wait: 40
---
kind: Rollout
metadata: {name: shop}
spec: {template: {spec: {containers: [{name: shop, image: "shop:fail"}]}}}
---
wait: 150
---
kind: Rollout
metadata: {name: shop}
spec: {template: {spec: {containers: [{name: shop, image: "shop:4"}]}}}
---
wait: 150
---
kind: Rollout
metadata: {name: shop}
spec: {template: {spec: {containers: [{name: shop, image: "shop:2"}]}}}
---
wait: 40
---
kind: Rollout
metadata: {name: shop}
spec: {restartAt: "2027-01-15T08:07:00Z"}
---
wait: 30
