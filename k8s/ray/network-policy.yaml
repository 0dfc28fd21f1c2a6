# Whoever can reach Ray can run code on it. Its pods reach each other and DNS, and the operator the job API.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: aha-ray
spec:
  podSelector: &ray
    matchLabels:
      aha-ray: "true"
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector: *ray
    - from:
        - namespaceSelector:
            matchLabels:
              aha-ray-operator: "true"
      ports:
        - {port: 8265}
  egress:
    - to:
        - podSelector: *ray
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
