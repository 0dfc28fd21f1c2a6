# Gives the volumes to user 10001, where the storage driver ignores fsGroup. See docs/deploying.md.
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
