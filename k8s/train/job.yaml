apiVersion: batch/v1
kind: Job
metadata:
  name: aha-train
spec:
  backoffLimit: 0 # a bad log would fail in the same way again
  template:
    metadata:
      labels:
        app.kubernetes.io/name: aha-train
    spec:
      restartPolicy: Never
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
        - name: train
          image: aha-training
          args: [train, /logs/train.csv, --items, /logs/item_metadata.csv, --models, /models]
          env:
            - {name: NUMBA_CACHE_DIR, value: /tmp/numba}
            - {name: MPLCONFIGDIR, value: /tmp/matplotlib}
          resources:
            requests: {cpu: "4", memory: 16Gi}
            limits: {cpu: "4", memory: 16Gi} # training takes its number of threads from the limit
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: logs, mountPath: /logs, readOnly: true}
            - {name: models, mountPath: /models}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: logs
          persistentVolumeClaim: {claimName: aha-logs}
        - name: models
          persistentVolumeClaim: {claimName: aha-models}
        - name: tmp
          emptyDir: {}
