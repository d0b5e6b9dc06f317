# A mirrored release that waits at a gate.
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
apiVersion: flagger.app/v1beta1
kind: AlertProvider
metadata: {name: chat}
spec: {type: slack, address: "http://chat/b"}
---
apiVersion: flagger.app/v1beta1
kind: Canary
metadata: {name: shop}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: shop}
  provider: istio
  service: {port: 80}
  analysis:
    interval: 10s
    stepWeights: [20]
    mirror: true
    alerts: [{name: chat, providerRef: {name: chat}}]
    webhooks: [{name: gate, type: confirm-promotion, url: "http://hooks/closed"}]
---
close: /closed
---
wait: 30
---
kind: Deployment
metadata: {name: shop}
spec: {template: {spec: {containers: [{name: shop, image: "shop:2"}]}}}
---
wait: 60
