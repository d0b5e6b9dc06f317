# Several routers at once, and releases in quick succession.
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
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: front}
spec: {rules: [{http: {paths: [{path: /, backend: {service: {name: live}}}]}}]}
---
apiVersion: traefik.io/v1alpha1
kind: TraefikService
metadata: {name: shop}
spec: {weighted: {services: [{name: live, weight: 100}, {name: next, weight: 0}]}}
---
apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata: {name: shop}
spec: {routes: [{services: [{name: live, weight: 100}, {name: next, weight: 0}]}]}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: shop}
spec:
  tcp: [{match: [{port: 81}], route: [{destination: {host: live}, weight: 100}, {destination: {host: next}, weight: 0}]}]
  tls: [{match: [{port: 82, sniHosts: [a]}], route: [{destination: {host: live}, weight: 100}, {destination: {host: next}, weight: 0}]}]
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: shop}
spec:
  replicas: 4
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec: {containers: [{name: shop, image: "shop:1", ports: [{name: admin, containerPort: 9000}]}]}
  strategy:
    canary:
      stableService: live
      canaryService: next
      scaleDownDelaySeconds: 200
      trafficRouting:
        nginx: {stableIngress: front}
        traefik: {weightedTraefikServiceName: shop}
        plugins: {argoproj-labs/contour: {httpProxies: [shop]}}
        istio: {virtualService: {name: shop, tcpRoutes: [{port: 81}], tlsRoutes: [{port: 82, sniHosts: [a]}]}}
      steps: [{setWeight: 25}, {pause: {duration: 5}}]
---
wait: 30
---
kind: Rollout
metadata: {name: shop}
spec: {template: {spec: {containers: [{name: shop, image: "shop:2"}]}}}
---
wait: 50
---
kind: Rollout
metadata: {name: shop}
spec: {template: {spec: {containers: [{name: shop, image: "shop:3"}]}}}
---
wait: 50
---
kind: Rollout
metadata: {name: shop}
spec: {template: {spec: {containers: [{name: shop, image: "shop:4"}]}}}
---
wait: 3
---
kind: Rollout
metadata: {name: shop}
status: {abort: true}
---
wait: 60
