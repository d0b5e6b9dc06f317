# One Service is enough: Penstock points each subset at a revision, and sets their weights.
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
      trafficRouting:
        istio:
          virtualService:
            name: shop
            routes: [primary]
          destinationRule:
            name: shop
            stableSubsetName: stable
            canarySubsetName: canary
      steps:
        - setWeight: 25
        # Waits until the Rollout is promoted.
        - pause: {}
---
apiVersion: v1
kind: Service
metadata:
  name: shop
spec:
  selector:
    app: shop
  ports:
    - name: http
      port: 80
      targetPort: http
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata:
  name: shop
spec:
  hosts: [shop]
  http:
    - name: primary
      route:
        - destination:
            host: shop
            subset: stable
          weight: 100
        - destination:
            host: shop
            subset: canary
          weight: 0
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata:
  name: shop
spec:
  host: shop
  subsets:
    - name: stable
      labels:
        app: shop
    - name: canary
      labels:
        app: shop
