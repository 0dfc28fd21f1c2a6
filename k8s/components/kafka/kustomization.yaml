# Records events from Kafka. See docs/kafka.md for the Secret.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - deployment.yaml
  - network-policy.yaml
