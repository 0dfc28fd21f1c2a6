apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: aha
resources:
  - namespace.yaml
  - volumes.yaml
  - deployment.yaml
  - service.yaml
  - autoscaler.yaml
  - disruption-budget.yaml
  - retrain.yaml
  - redis.yaml
  - network-policy.yaml
components:
  - ../components/images
