# Penstock sets the two weights in the TraefikService.
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: shop
spec:
  replicas: 4
  selector:
    matchLabels:
      app: shop
  template:
    metadata:
      labels:
        app: shop
    spec:
      containers:
        - name: app
          # The lab simulates any image. On another cluster, put your own here.
          image: example.com/shop:v1
          ports:
            - name: http
              containerPort: 8080
          readinessProbe:
            httpGet:
              path: /
              port: http
          lifecycle:
            # The router learns only after a moment that a pod is stopping.
            preStop:
              sleep:
                seconds: 4
  strategy:
    canary:
      stableService: shop-stable
      canaryService: shop-canary
      trafficRouting:
        traefik:
          weightedTraefikServiceName: shop
      steps:
        - setWeight: 25
        # Waits until the Rollout is promoted.
        - pause: {}
---
apiVersion: v1
kind: Service
metadata:
  name: shop-stable
spec:
  selector:
    app: shop
  ports:
    - name: http
      port: 80
      targetPort: http
---
apiVersion: v1
kind: Service
metadata:
  name: shop-canary
spec:
  selector:
    app: shop
  ports:
    - name: http
      port: 80
      targetPort: http
---
apiVersion: traefik.io/v1alpha1
kind: TraefikService
metadata:
  name: shop
spec:
  weighted:
    services:
      - name: shop-stable
        port: 80
        weight: 100
      - name: shop-canary
        port: 80
        weight: 0
---
apiVersion: traefik.io/v1alpha1
kind: IngressRoute
metadata:
  name: shop
spec:
  entryPoints: [web]
  routes:
    - kind: Rule
      match: Host(`shop.example.com`)
      services:
        - kind: TraefikService
          name: shop
