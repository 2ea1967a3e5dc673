apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: rensei
labels:
  - pairs: {app.kubernetes.io/name: rensei}
    includeSelectors: true
resources:
  - namespace.yaml
  - home.yaml
  - web.yaml
  - worker.yaml
  - beat.yaml
  - ingress.yaml
patches:
  - path: every-role.yaml
    target: {kind: Deployment}
# Its name ends in a hash, so a changed setting replaces the pods.
configMapGenerator:
  - name: rensei
    envs: [settings.env]
