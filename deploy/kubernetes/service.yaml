apiVersion: v1
kind: Service
metadata:
  name: glovebox
  labels: { app.kubernetes.io/name: glovebox }
spec:
  selector: { app.kubernetes.io/name: glovebox }
  ports:
    - { name: http, port: 8080, targetPort: http }
