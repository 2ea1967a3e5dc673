apiVersion: v1
kind: ServiceAccount
metadata:
  name: rensei-worker
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rensei-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/component: worker}
    spec:
      serviceAccountName: rensei-worker
      containers:
        - name: rensei
          args: [rensei, serve, worker]
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
