# The new version is previewed on one pod and waits for a promote. If its success rate is bad after
# the switch, the active Service goes back.
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: shop
spec:
  replicas: 2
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
  strategy:
    blueGreen:
      activeService: shop
      previewService: shop-preview
      previewReplicaCount: 1
      autoPromotionEnabled: false
      postPromotionAnalysis:
        templates:
          - templateName: success-rate
        args:
          - name: namespace
            valueFrom:
              fieldRef:
                fieldPath: metadata.namespace
          - name: hash
            valueFrom:
              podTemplateHashValue: Latest
---
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: success-rate
spec:
  args:
    - name: namespace
    - name: hash
  metrics:
    - name: success-rate
      # These are short so that a release takes seconds. Production wants a minute or so.
      initialDelay: 4s
      interval: 1s
      count: 2
      successCondition: result[0] >= 0.99
      provider:
        prometheus:
          # The lab's Prometheus.
          address: http://127.0.0.1:9090
          query: |
            1 - (sum(rate(http_request_duration_seconds_count{kubernetes_namespace="{{args.namespace}}",kubernetes_pod_name=~"shop-{{args.hash}}-.*",status=~"5.."}[10s])) or vector(0))
            / sum(rate(http_request_duration_seconds_count{kubernetes_namespace="{{args.namespace}}",kubernetes_pod_name=~"shop-{{args.hash}}-.*"}[10s]))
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
apiVersion: v1
kind: Service
metadata:
  name: shop-preview
spec:
  selector:
    app: shop
  ports:
    - name: http
      port: 80
      targetPort: http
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
        - name: shop
          port: 80
