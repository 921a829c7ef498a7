apiVersion: v1
kind: Namespace
metadata:
  name: folkmoot
  labels: {pod-security.kubernetes.io/enforce: restricted}
