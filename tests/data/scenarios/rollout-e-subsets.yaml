# Istio's subsets, with TCP and TLS routes.
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: shop}
spec: {host: mesh, subsets: [{name: stable}, {name: canary}, {name: other}]}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: shop}
spec:
  http: [{name: main, route: [{destination: {host: mesh, subset: stable}, weight: 100}, {destination: {host: mesh, subset: canary}, weight: 0}]}]
  tcp: [{match: [{port: 81}], route: [{destination: {host: mesh, subset: stable}, weight: 100}, {destination: {host: mesh, subset: canary}, weight: 0}]}]
  tls: [{match: [{port: 82, sniHosts: [a]}], route: [{destination: {host: mesh, subset: stable}, weight: 100}, {destination: {host: mesh, subset: canary}, weight: 0}]}]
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
    canary:
      trafficRouting:
        istio:
          destinationRule: {name: shop, stableSubsetName: stable, canarySubsetName: canary}
          virtualServices: [{name: shop, routes: [main], tcpRoutes: [{port: 81}], tlsRoutes: [{port: 82, sniHosts: [a]}]}]
      steps: [{setWeight: 50}, {pause: {}}]
---
wait: 30
---
kind: Rollout
metadata: {name: shop}
spec: {template: {spec: {containers: [{name: shop, image: "shop:2"}]}}}
---
wait: 30
