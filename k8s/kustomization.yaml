# kubectl apply -k k8s. See docs/deploying.md for the Secret.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - base
