apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: app
          image: example.com/web:v1
          ports: [{containerPort: 8080}]
          lifecycle:
            preStop: {sleep: {seconds: 5}}
---
apiVersion: flagger.app/v1beta1
kind: Canary
metadata:
  name: web
  labels: {app.kubernetes.io/part-of: shop, tier: front}
spec:
  provider: traefik
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  service: {port: 80, targetPort: 8080}
  analysis:
    interval: 30s
    threshold: 2
    stepWeights: [20, 50]
    metrics:
      - name: request-success-rate
        thresholdRange: {min: 99}
