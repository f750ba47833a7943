apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: cloudctl
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 10Gi }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cloudctl
spec:
  # The embedded store cannot be shared between pods. Further replicas need Redis.
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels: { app.kubernetes.io/name: cloudctl }
  template:
    metadata:
      labels: { app.kubernetes.io/name: cloudctl }
    spec:
      serviceAccountName: cloudctl
      # A Service's name would otherwise become variables that start with CLOUDCTL_.
      enableServiceLinks: false
      # The daemon finishes the tasks in hand. The next pod takes over whatever is cut off.
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        # The default would open the store's key to the group at each start.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: cloudctl
          image: cloudctl
          args: [serve, --kubernetes, --host, 0.0.0.0, --port, '8090', --no-first-token]
          env:
            # The volume's own folder belongs to root, so only one below it can be private.
            - { name: CLOUDCTL_STATE_DIR, value: /var/lib/cloudctl/state }
          envFrom:
            - secretRef: { name: cloudctl-variables, optional: true }
          ports:
            - { name: http, containerPort: 8090 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 512Mi }
            # Each of the two processes that read maps may take 512 MiB.
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/cloudctl, readOnly: true }
            - { name: files, mountPath: /etc/cloudctl-files, readOnly: true }
            - { name: store, mountPath: /var/lib/cloudctl }
            - { name: home, mountPath: /home/node }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: config
          configMap: { name: cloudctl }
        - name: files
          # The mode is 0440, since the files belong to root and to fsGroup.
          secret: { secretName: cloudctl-files, optional: true, defaultMode: 288 }
        - name: store
          persistentVolumeClaim: { claimName: cloudctl }
        - { name: home, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
