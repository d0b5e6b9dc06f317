# A canary that is validated by hand, on a fleet with a node that is down.
kind: Node
metadata: {name: node-0}
status: {conditions: [{type: Ready, status: "True"}]}
---
kind: Node
metadata: {name: node-1}
status: {conditions: [{type: Ready, status: "True"}]}
---
kind: Node
metadata: {name: node-2}
status: {conditions: [{type: Ready, status: "True"}]}
---
apiVersion: datadoghq.com/v1alpha1
kind: ExtendedDaemonSet
metadata: {name: agent}
spec:
  template: {spec: {containers: [{name: agent, image: "agent:1"}]}}
  strategy:
    rollingUpdate: {slowStartAdditiveIncrease: 3}
    canary: {validationMode: manual}
---
wait: 30
---
kind: ExtendedDaemonSet
metadata: {name: agent}
spec: {strategy: {canary: null}, template: {spec: {containers: [{name: agent, image: "agent:2"}]}}}
---
kind: Node
metadata: {name: node-0}
status: {conditions: [{type: Ready, status: "False"}]}
---
wait: 900
