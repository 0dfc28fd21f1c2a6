apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: aha
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: aha}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 50} # queues lengthen quickly beyond half
