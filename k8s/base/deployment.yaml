apiVersion: apps/v1
kind: Deployment
metadata:
  name: aha
spec:
  # The autoscaler owns the number of replicas.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: aha
  template:
    metadata:
      labels:
        app.kubernetes.io/name: aha
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would set AHA_PORT and more
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      terminationGracePeriodSeconds: 40 # the drain, then the time that requests in flight are given
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: aha
      containers:
        - name: aha
          image: aha-serving
          args: [serve]
          env:
            - {name: AHA_HOST, value: 0.0.0.0}
            - {name: AHA_MODELS, value: /models}
            - {name: AHA_JOURNAL, value: /journal}
            - {name: AHA_WORKERS, value: "1"} # one for each CPU requested
            - {name: AHA_DRAIN_SECONDS, value: "10"}
            - {name: AHA_REDIS_URL, value: "redis://aha-redis:6379"}
            - name: AHA_REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: aha, key: redis-password}
            - name: AHA_API_KEYS
              valueFrom:
                secretKeyRef: {name: aha, key: api-keys}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe: # long enough to compile, on a CPU that the image has no code for
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources: # no CPU limit: throttling would stall requests while a new bundle loads
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
            - {name: journal, mountPath: /journal}
            - {name: data, mountPath: /data} # this pod's copy of the live catalogue
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: aha-models}
        - name: journal
          persistentVolumeClaim: {claimName: aha-journal}
        - name: data
          emptyDir: {}
        - name: tmp
          emptyDir: {sizeLimit: 256Mi}
