apiVersion: v2
name: penstock
description: Progressive delivery for Kubernetes that runs Flagger's and Argo Rollouts' manifests unchanged
type: application
version: 0.1.0
appVersion: 0.1.0
