# The service cannot write to the volumes. This pod can: copy logs in and promote bundles through it.
apiVersion: v1
kind: Pod
metadata:
  name: aha-admin
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  automountServiceAccountToken: false
  enableServiceLinks: false # they would set AHA_PORT and more
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: admin
      image: aha-serving
      command: [sleep, infinity]
      resources:
        requests: {cpu: 100m, memory: 256Mi}
        limits: {memory: 2Gi} # a promotion loads the bundle to check it
      securityContext:
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: logs, mountPath: /logs}
        - {name: models, mountPath: /models}
        - {name: tmp, mountPath: /tmp}
  volumes:
    - name: logs
      persistentVolumeClaim: {claimName: aha-logs}
    - name: models
      persistentVolumeClaim: {claimName: aha-models}
    - name: tmp
      emptyDir: {}
