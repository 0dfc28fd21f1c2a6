# Pods on several nodes mount these, so the storage class has to offer ReadWriteMany.
# docs/deploying.md says what else they need.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: aha-models
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 50Gi # training keeps its feature shards here while it runs
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: aha-logs
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 20Gi
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: aha-journal
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 100Gi # for AHA_JOURNAL_DAYS of traffic: when it is full, events are refused
