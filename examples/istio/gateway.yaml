# The way in from outside the mesh. Penstock creates the VirtualService that attaches to it.
apiVersion: networking.istio.io/v1
kind: Gateway
metadata:
  name: shop
spec:
  selector:
    istio: ingressgateway
  servers:
    - hosts: [shop.example.com]
      port:
        name: http
        number: 80
        protocol: HTTP
