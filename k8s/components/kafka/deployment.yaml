apiVersion: apps/v1
kind: Deployment
metadata:
  name: aha-consumer
spec:
  replicas: 2 # more than the topic has partitions would stand idle
  selector:
    matchLabels:
      app.kubernetes.io/name: aha-consumer
  template:
    metadata:
      labels:
        app.kubernetes.io/name: aha-consumer
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: consumer
          image: aha-serving
          args: [consume]
          env:
            - {name: AHA_KAFKA_TOPICS, value: aha-events}
            - {name: AHA_KAFKA_CONFIG, value: /kafka/client.properties} # which names the brokers
            - {name: AHA_HOST, value: 0.0.0.0}
            - {name: AHA_METRICS_PORT, value: "8000"}
            - {name: AHA_JOURNAL, value: /journal}
            - {name: AHA_REDIS_URL, value: "redis://aha-redis:6379"}
            - name: AHA_REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: aha, key: redis-password}
            - name: AHA_API_KEYS
              valueFrom:
                secretKeyRef: {name: aha, key: api-keys}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 1Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: kafka, mountPath: /kafka, readOnly: true}
            - {name: journal, mountPath: /journal}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: kafka
          secret: {secretName: aha-kafka}
        - name: journal
          persistentVolumeClaim: {claimName: aha-journal}
        - name: tmp
          emptyDir: {sizeLimit: 256Mi}
