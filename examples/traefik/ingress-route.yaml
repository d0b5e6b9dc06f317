# Your route points at the TraefikService that Penstock creates and names after the target.
apiVersion: traefik.io/v1alpha1
kind: IngressRoute
metadata:
  name: shop
spec:
  entryPoints: [web]
  routes:
    - kind: Rule
      match: Host(`shop.example.com`)
      services:
        - kind: TraefikService
          name: shop
