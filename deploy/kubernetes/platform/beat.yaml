# Two beats do no harm, so the old one keeps time until the new one has migrated and is ready.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rensei-beat
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: beat}
  template:
    metadata:
      labels: {app.kubernetes.io/component: beat}
    spec:
      automountServiceAccountToken: false
      # Not a Job, which cannot be changed: this way, applying a new tag is the whole upgrade.
      initContainers:
        - name: prepare
          image: rensei
          args: [rensei, serve, prepare, --close-local-pools]
          envFrom:
            - configMapRef: {name: rensei}
            - secretRef: {name: rensei}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/rensei}
            - {name: tmp, mountPath: /tmp}
      containers:
        - name: rensei
          args: [rensei, serve, beat]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
