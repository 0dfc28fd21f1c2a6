# Gives the volumes to user 10001, where the storage driver ignores fsGroup.
# It runs as root, so the namespace has to allow that for a moment:
#
#   kubectl label --overwrite namespace aha pod-security.kubernetes.io/enforce=baseline
#   kubectl apply -f k8s/own-volumes.yaml
#   kubectl -n aha wait --for=condition=Complete job/aha-own-volumes --timeout=5m
#   kubectl delete -f k8s/own-volumes.yaml
#   kubectl label --overwrite namespace aha pod-security.kubernetes.io/enforce=restricted
#
# If the file server denies root too, set the owner to 10001 on the server, or in the storage class.
apiVersion: batch/v1
kind: Job
metadata:
  name: aha-own-volumes
  namespace: aha
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsUser: 0
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: own
          image: busybox:1.37
          command: [sh, -ec, "chown 10001:10001 /journal /logs /models; chmod 2770 /journal /logs /models"]
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {memory: 64Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL], add: [CHOWN, FOWNER, FSETID]}
          volumeMounts:
            - {name: journal, mountPath: /journal}
            - {name: logs, mountPath: /logs}
            - {name: models, mountPath: /models}
      volumes:
        - name: journal
          persistentVolumeClaim: {claimName: aha-journal}
        - name: logs
          persistentVolumeClaim: {claimName: aha-logs}
        - name: models
          persistentVolumeClaim: {claimName: aha-models}
