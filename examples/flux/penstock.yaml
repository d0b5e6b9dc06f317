# Installs Penstock from a Git repository that holds this project.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: penstock
  namespace: flux-system
spec:
  url: https://git.example.com/platform/penstock
  ref:
    branch: main
  interval: 1h
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: penstock
  namespace: flux-system
spec:
  releaseName: penstock
  targetNamespace: penstock
  interval: 1h
  chart:
    spec:
      chart: charts/penstock
      reconcileStrategy: Revision
      sourceRef:
        kind: GitRepository
        name: penstock
  install:
    createNamespace: true
  driftDetection:
    mode: enabled
  values:
    image:
      repository: registry.example.com/penstock
    meshProvider: traefik
    metricsServer: http://prometheus.monitoring:9090
