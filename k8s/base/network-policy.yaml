apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-by-default
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: aha
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: aha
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
    - ports: # DNS, wherever the cluster has it
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: aha-redis
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: aha-redis
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: aha
      ports:
        - {port: 6379}
