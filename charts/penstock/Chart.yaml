apiVersion: v2
name: penstock
description: Progressive delivery that runs Flagger's, Argo Rollouts' and ExtendedDaemonSet's manifests unchanged
type: application
version: 0.1.0
appVersion: 0.1.0
