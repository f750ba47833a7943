apiVersion: v1
kind: Namespace
metadata:
  name: cloudctl
  labels:
    pod-security.kubernetes.io/enforce: restricted
