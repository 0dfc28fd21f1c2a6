# The service, and a consumer that records events from Kafka.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: aha
resources:
  - ../../base
components:
  - ../../components/kafka
  - ../../components/images
