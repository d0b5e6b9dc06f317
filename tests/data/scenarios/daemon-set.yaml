# A fleet of four, a good revision, and some that are not.
kind: Node
metadata: {name: node-0, labels: {one: zone-0, name: node-0}}
status: {conditions: [{type: Ready, status: "True"}]}
---
kind: Node
metadata: {name: node-1, labels: {one: zone-1, name: node-1}}
status: {conditions: [{type: Ready, status: "True"}]}
---
kind: Node
metadata: {name: node-2, labels: {one: zone-1, name: node-2}}
status: {conditions: [{type: Ready, status: "True"}]}
---
kind: Node
metadata: {name: node-3, labels: {one: zone-0, name: node-3}}
status: {conditions: [{type: Ready, status: "True"}]}
---
apiVersion: datadoghq.com/v1alpha1
kind: ExtendedDaemonsetSetting
metadata: {name: large}
spec:
  reference: {kind: ExtendedDaemonSet, name: agent}
  nodeSelector: {matchLabels: {name: node-0}}
  containers: [{name: agent, resources: {requests: {cpu: "2"}}}]
---
apiVersion: datadoghq.com/v1alpha1
kind: ExtendedDaemonSet
metadata: {name: agent}
spec:
  template: {spec: {containers: [{name: agent, image: "agent:1"}]}}
  strategy:
    rollingUpdate: {slowStartAdditiveIncrease: 2, slowStartIntervalDuration: 10s}
    canary:
      replicas: 2
      duration: 60s
      nodeSelector: {matchExpressions: [{key: name, operator: NotIn, values: [node-0]}]}
---
wait: 40
---
kind: ExtendedDaemonSet
metadata: {name: agent}
spec: {template: {spec: {containers: [{name: agent, image: "agent:2"}]}}}
---
wait: 150
---
kind: ExtendedDaemonSet
metadata: {name: agent}
spec: {template: {spec: {containers: [{name: agent, image: "agent:crash"}]}}}
---
wait: 400
---
kind: ExtendedDaemonSet
metadata: {name: agent}
spec: {template: {spec: {containers: [{name: agent, image: "agent:missing"}]}}}
---
wait: 120
