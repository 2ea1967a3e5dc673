apiVersion: apps/v1
kind: Deployment
metadata:
  name: rensei-web
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: web}
  template:
    metadata:
      labels: {app.kubernetes.io/component: web}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: rensei
          args: [rensei, serve, web]
          lifecycle:
            # Requests go on arriving until every node has heard that this pod is leaving.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: rensei-web
spec:
  selector: {app.kubernetes.io/component: web}
  ports:
    - {name: http, port: 8700, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rensei-web
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: web}
