apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: aha
resources:
  - pod.yaml
components:
  - ../components/images
