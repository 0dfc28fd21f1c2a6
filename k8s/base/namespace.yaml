apiVersion: v1
kind: Namespace
metadata:
  name: aha
  labels:
    pod-security.kubernetes.io/enforce: restricted
