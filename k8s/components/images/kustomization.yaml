# The one place that names your registry and release.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
images:
  - {name: aha-serving, newName: registry.example.com/aha-serving, newTag: 0.1.0}
  - {name: aha-serving-gpu, newName: registry.example.com/aha-serving-gpu, newTag: 0.1.0}
  - {name: aha-training, newName: registry.example.com/aha-training, newTag: 0.1.0}
  - {name: aha-ray, newName: registry.example.com/aha-ray, newTag: 0.1.0}
