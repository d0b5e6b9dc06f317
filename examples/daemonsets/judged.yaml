# The canary must also keep its errors low, and be approved by a webhook.
apiVersion: datadoghq.com/v1alpha1
kind: ExtendedDaemonSet
metadata:
  name: agent
spec:
  strategy:
    canary:
      replicas: 2
      duration: 10m
      analysis:
        interval: 1m
        threshold: 3
        metrics:
          - name: delivered
            templateRef: {name: delivered}
            thresholdRange: {min: 99}
        webhooks:
          - name: change-window
            type: confirm-promotion
            url: http://gate.ops/check
  template:
    spec:
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: agent:v1
---
apiVersion: flagger.app/v1beta1
kind: MetricTemplate
metadata:
  name: delivered
spec:
  provider:
    type: prometheus
    address: http://prometheus.monitoring:9090
  # One series for each canary node, and each must pass.
  query: |
    100 * sum by (node) (rate(agent_lines_sent_total{node=~"{{ nodes }}"}[{{ interval }}]))
        / sum by (node) (rate(agent_lines_read_total{node=~"{{ nodes }}"}[{{ interval }}]))
