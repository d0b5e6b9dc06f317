apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../rollouts/traefik.yaml
# A commit that changes this tag is a release.
images:
  - name: example.com/shop
    newTag: v1
