# Your root proxy includes the HTTPProxy that Penstock creates and names after the target.
apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata:
  name: shop-root
spec:
  virtualhost:
    fqdn: shop.example.com
  includes:
    - name: shop
