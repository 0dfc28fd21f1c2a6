# Training on a Ray cluster that lives for one run. It needs the KubeRay operator; see docs/cluster.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: aha
resources:
  - job.yaml
  - network-policy.yaml
components:
  - ../components/images
