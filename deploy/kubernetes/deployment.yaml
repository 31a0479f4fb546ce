apiVersion: apps/v1
kind: Deployment
metadata:
  name: glovebox
  labels: { app.kubernetes.io/name: glovebox }
spec:
  replicas: 3
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: { app.kubernetes.io/name: glovebox }
  template:
    metadata:
      labels: { app.kubernetes.io/name: glovebox }
    spec:
      # 5 s for the Service to stop sending requests, 30 s to drain, and 10 s to spare.
      terminationGracePeriodSeconds: 45
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: glovebox }
      containers:
        - name: glovebox
          image: glovebox
          ports:
            - { name: http, containerPort: 8080 }
          env:
            - { name: GLOVEBOX_CONFIG, value: /etc/glovebox/config.json }
          envFrom:
            - secretRef: { name: glovebox }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          resources:
            requests: { cpu: "1", memory: 4Gi, ephemeral-storage: 1Gi }
            limits: { cpu: "4", memory: 4Gi, ephemeral-storage: 6Gi }
          # A node answers once it has migrated the store, which one node does while the others wait.
          startupProbe:
            httpGet: { path: /health/live, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /health/live, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          readinessProbe:
            httpGet: { path: /health/ready, port: http }
            periodSeconds: 5
            timeoutSeconds: 4
            failureThreshold: 2
          lifecycle:
            preStop:
              exec: { command: [sleep, "5"] }
          volumeMounts:
            - { name: config, mountPath: /etc/glovebox, readOnly: true }
            - { name: home, mountPath: /var/lib/glovebox }
            - { name: cache, mountPath: /var/cache/glovebox }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: config
          configMap: { name: glovebox }
        - name: home
          emptyDir: { sizeLimit: 1Gi }
        # The unpacked Python, and the scratch folders of runs and sessions, of limits.diskMb each.
        - name: cache
          emptyDir: { sizeLimit: 4Gi }
        - name: tmp
          emptyDir: { sizeLimit: 256Mi }
