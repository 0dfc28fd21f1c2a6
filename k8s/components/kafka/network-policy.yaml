apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: aha-consumer
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: aha-consumer
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              aha-client: "true"
      ports:
        - {port: 8000}
  egress:
    - to:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: aha-redis
      ports:
        - {port: 6379}
    - ports: # the usual ports of brokers, wherever yours are
        - {port: 9092, endPort: 9096}
    - ports: # DNS
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: aha-redis-from-consumer
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: aha-redis
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: aha-consumer
      ports:
        - {port: 6379}
