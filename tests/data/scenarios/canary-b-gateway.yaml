# An A/B test under KEDA, whose pods are not all ready.
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec: {containers: [{name: shop, image: "shop:1", ports: [{name: admin, containerPort: 9000}]}]}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: shop}
spec:
  scaleTargetRef: {name: shop}
  minReplicaCount: 2
  maxReplicaCount: 4
  triggers: [{name: a, type: prometheus, metadata: {query: up}}]
---
apiVersion: flagger.app/v1beta1
kind: Canary
metadata: {name: shop}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: shop}
  provider: gatewayapi:v1
  autoscalerRef: {apiVersion: keda.sh/v1alpha1, kind: ScaledObject, name: shop}
  service:
    port: 80
    gatewayRefs: [{name: edge}]
    rewrite: {uri: /b}
    mirror: [{backendRef: {name: copy, port: 80}}]
  analysis:
    interval: 10s
    iterations: 2
    match: [{headers: {x-beta: {exact: "yes"}}}]
---
wait: 30
---
limit: [shop, 1]
---
kind: Deployment
metadata: {name: shop}
spec: {template: {spec: {containers: [{name: shop, image: "shop:2"}]}}}
---
wait: 20
---
limit: [shop, null]
---
limit: [shop-primary, 1]
---
wait: 60
