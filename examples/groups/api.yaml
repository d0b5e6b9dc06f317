apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: api
  labels: {app.kubernetes.io/part-of: shop, tier: back}
spec:
  replicas: 2
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
        - name: app
          image: example.com/api:v1
          ports: [{containerPort: 8080}]
          lifecycle:
            preStop: {sleep: {seconds: 5}}
  strategy:
    canary:
      steps:
        - setWeight: 50
        - pause: {duration: 30s}
