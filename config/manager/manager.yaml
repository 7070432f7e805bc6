apiVersion: apps/v1
kind: Deployment
metadata:
  name: addonctl
  namespace: addonctl-system
  labels:
    app.kubernetes.io/name: addonctl
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: addonctl
  template:
    metadata:
      labels:
        app.kubernetes.io/name: addonctl
    spec:
      serviceAccountName: addonctl
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: addonctl
      containers:
        - name: manager
          image: addonctl
          args: [run, --leader-elect, "--listen=:8080", --log-format=json]
          ports:
            - {name: metrics, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            initialDelaySeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        # Downloaded charts.
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
        # Renders and credentials pass through here, and so never reach a disk.
        - name: shm
          emptyDir: {medium: Memory, sizeLimit: 512Mi}
