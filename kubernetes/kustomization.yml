# docs/guides/kubernetes.md explains these files.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: cloudctl
resources:
  - crd.yml
  - namespace.yml
  - rbac.yml
