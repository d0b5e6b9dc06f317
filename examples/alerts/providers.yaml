# kubectl create secret generic team-chat --from-literal=address=<the incoming webhook's URL>
apiVersion: flagger.app/v1beta1
kind: AlertProvider
metadata:
  name: team-chat
spec:
  type: slack
  channel: releases
  username: penstock
  secretRef:
    name: team-chat
---
# kubectl create secret generic on-call --from-literal=address=<the workflow's URL>
apiVersion: flagger.app/v1beta1
kind: AlertProvider
metadata:
  name: on-call
spec:
  type: msteams
  secretRef:
    name: on-call
