# A Canary beside an Ingress.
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
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: front}
spec: {rules: [{http: {paths: [{path: /, backend: {service: {name: shop}}}]}}]}
---
apiVersion: flagger.app/v1beta1
kind: Canary
metadata: {name: shop}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: shop}
  provider: nginx
  ingressRef: {apiVersion: networking.k8s.io/v1, kind: Ingress, name: front}
  service: {port: 80}
  analysis: {stepWeight: 50}
---
wait: 30
