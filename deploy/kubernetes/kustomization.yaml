# Rensei on Kubernetes. Make the secret first, as docs/deployment.md shows.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - platform
images:
  - name: rensei
    newName: registry.example.com/rensei
    newTag: 0.1.0
