# Apart from the base, so that applying a new release never starts a training run.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: aha
resources:
  - job.yaml
components:
  - ../components/images
