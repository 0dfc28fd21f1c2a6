apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: aha-train-ray
spec:
  entrypoint: aha train /logs/train.csv --items /logs/item_metadata.csv --models /models --ray auto
  backoffLimit: 2 # each retry gets a new cluster, and resumes from the stages in /models
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions: {mode: token} # Ray wants one, and KubeRay then gives it to every pod
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # so the head is no worker: it runs the driver, which merges the statistics
        dashboard-host: 0.0.0.0 # jobs are submitted there
        disable-usage-stats: "true"
        object-store-memory: "2000000000"
      template: &node
        metadata: &metadata
          labels:
            aha-ray: "true" # KubeRay sets app.kubernetes.io/name itself
        spec:
          automountServiceAccountToken: false
          enableServiceLinks: false # they would set AHA_PORT and more
          securityContext: &user
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: ray
              image: aha-ray
              env:
                - &quiet {name: RAY_USAGE_STATS_ENABLED, value: "0"}
                - &silent {name: RAY_USAGE_STATS_REPORT_URL, value: nowhere} # or it reports that it is off
                - {name: NUMBA_CACHE_DIR, value: /tmp/numba}
                - {name: MPLCONFIGDIR, value: /tmp/matplotlib}
              resources:
                requests: {cpu: "4", memory: 16Gi}
                limits: {cpu: "4", memory: 16Gi} # a worker offers Ray this many CPUs
              securityContext: &confined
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
    workerGroupSpecs:
      - groupName: workers
        replicas: 4 # no autoscaling: the workers are counted when the run starts
        minReplicas: 4
        maxReplicas: 4
        rayStartParams:
          object-store-memory: "2000000000"
        template: *node
  submitterPodTemplate:
    metadata: *metadata
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: *user
      containers:
        - name: submitter
          image: aha-ray
          env: [*quiet, *silent]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext: *confined
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {}
