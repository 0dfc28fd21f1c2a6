apiVersion: v1
kind: Service
metadata:
  name: aha
spec:
  selector:
    app.kubernetes.io/name: aha
  ports:
    - {name: http, port: 80, targetPort: http}
