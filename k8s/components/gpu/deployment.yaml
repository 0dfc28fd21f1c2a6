apiVersion: apps/v1
kind: Deployment
metadata:
  name: aha
  namespace: aha
spec:
  strategy: # a surge would wait for ever where no GPU is spare
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
  template:
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: aha
          image: aha-serving-gpu
          env:
            - {name: AHA_DEVICE, value: cuda}
          resources:
            requests: {memory: 3Gi}
            limits: {memory: 4Gi, nvidia.com/gpu: "1"}
