apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: driftwatch
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: driftwatch}
