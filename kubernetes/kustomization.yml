# docs/guides/kubernetes.md explains these files.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: cloudctl
resources:
  - crd.yml
  - namespace.yml
  - rbac.yml
  - deployment.yml
images:
  - name: cloudctl
    newName: registry.example.com/cloudctl
    newTag: latest
configMapGenerator:
  - name: cloudctl
    files:
      - config/cloud
      - config/cloud.providers
      - config/cloud.profiles
    options:
      # A running daemon reloads its files and ignores a bad edit, at which a new pod would not start.
      disableNameSuffixHash: true
