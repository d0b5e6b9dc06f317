# A node agent. A new version runs on 5% of the nodes for ten minutes before it gets the rest.
apiVersion: datadoghq.com/v1alpha1
kind: ExtendedDaemonSet
metadata:
  name: agent
spec:
  strategy:
    canary:
      replicas: 5%
      duration: 10m
      nodeAntiAffinityKeys: [topology.kubernetes.io/zone]
      autoPause:
        maxRestarts: 2
        maxSlowStartDuration: 2m
      autoFail:
        maxRestarts: 5
        canaryTimeout: 30m
    rollingUpdate:
      maxUnavailable: 10%
      maxPodSchedulerFailure: 1%
      slowStartAdditiveIncrease: 5
  template:
    metadata:
      labels:
        app: agent
    spec:
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: agent:v1
          resources:
            requests: {cpu: 100m, memory: 128Mi}
---
# More for the agents on large nodes.
apiVersion: datadoghq.com/v1alpha1
kind: ExtendedDaemonsetSetting
metadata:
  name: large-nodes
spec:
  reference:
    kind: ExtendedDaemonset
    name: agent
  nodeSelector:
    matchLabels:
      size: large
  containers:
    - name: agent
      resources:
        requests: {cpu: 500m, memory: 512Mi}
