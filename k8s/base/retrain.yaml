apiVersion: batch/v1
kind: CronJob
metadata:
  name: aha-retrain
spec:
  schedule: "0 3 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0 # the next night tries again
      activeDeadlineSeconds: 82800 # 23 hours, or one stuck run would hold up every later one
      template:
        metadata:
          labels:
            app.kubernetes.io/name: aha-retrain
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false # they would set AHA_PORT and more
          securityContext: # the service's user, who owns the journal's files
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: retrain
              image: aha-training
              args: [retrain, --journal, /journal, --models, /models]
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
                - {name: journal, mountPath: /journal} # it removes erased visitors' lines
                - {name: logs, mountPath: /logs, readOnly: true} # for a hotel file, with --items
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
