# Mirrors, with work that is not yet on a branch, and recordings. Every role needs the same files.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: rensei-home
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 50Gi}
