# The controller must pass WebSockets and streams, bodies of 256 MiB, and polls of ten minutes.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: rensei
spec:
  tls:
    - hosts: [rensei.example.com]
      secretName: rensei-tls
  rules:
    - host: rensei.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: rensei-web
                port: {name: http}
