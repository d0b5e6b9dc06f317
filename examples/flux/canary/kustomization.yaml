apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../traefik/deployment.yaml
  - ../../traefik/ingress-route.yaml
  - ../../traefik/canary.yaml
# A commit that changes this tag is a release.
images:
  - name: example.com/shop
    newTag: v1
# With the image in its spec, the Canary is not taken for Ready before that release has run.
replacements:
  - source: {kind: Deployment, name: shop, fieldPath: spec.template.spec.containers.0.image}
    targets:
      - select: {kind: Canary, name: shop}
        fieldPaths: [spec.analysis.metrics.0.templateVariables.image]
        options: {create: true}
