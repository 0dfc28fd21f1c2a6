# Copy logs in, promote bundles and compare models through this pod.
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
      image: aha-training # `aha compare` needs the train extra
      command: [sleep, infinity]
      env:
        - {name: AHA_JOURNAL, value: /journal}
        - {name: NUMBA_CACHE_DIR, value: /tmp/numba}
      resources:
        requests: {cpu: 100m, memory: 256Mi}
        limits: {memory: 8Gi} # a promotion loads the bundle, and a comparison reads the journal
      securityContext:
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: journal, mountPath: /journal, readOnly: true}
        - {name: logs, mountPath: /logs}
        - {name: models, mountPath: /models}
        - {name: tmp, mountPath: /tmp}
  volumes:
    - name: journal
      persistentVolumeClaim: {claimName: aha-journal}
    - name: logs
      persistentVolumeClaim: {claimName: aha-logs}
    - name: models
      persistentVolumeClaim: {claimName: aha-models}
    - name: tmp
      emptyDir: {}
