# One worker whose checkpoints and output are on a volume. docs/deployment.md says how to change to Redis and scale out.
apiVersion: v1
kind: ConfigMap
metadata:
  name: totals
data:
  job.yaml: |
    name: totals
    source:
      pull:
        nameservers: ${NAMESRV}
        topic: orders
        group: totals
        event_time: {field: ts, max_delay: 5s}
    steps:
      - filter: status == "paid"
      - aggregate:
          name: revenue
          key: shop
          window: {tumbling: 10s}
          fields:
            cents: sum(cents)
            orders: count()
    sink:
      file: {path: /data/out}
    late_records:
      sink: {file: {path: /data/late}}
    checkpoint:
      store: ${STORE:-/data/state/totals.db}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: totals
spec:
  # The checkpoint file needs locks and hard links, so choose block storage and not NFS.
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: totals
spec:
  replicas: 1
  # The old worker must let go of the checkpoint file, and a change to state needs every worker stopped.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: sluice, app.kubernetes.io/instance: totals}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sluice, app.kubernetes.io/instance: totals}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      # A stop saves a checkpoint and takes up to 30 s.
      terminationGracePeriodSeconds: 45
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: sluice
          image: sluice:v1.2.3 # build it from deploy/Dockerfile, and name your registry here
          # The kubelet probes the pod's own address, so loopback will not do.
          args: [run, /etc/sluice/job.yaml, --listen, "0.0.0.0:9464"]
          env:
            - {name: NAMESRV, value: "rocketmq-namesrv:9876"}
          envFrom:
            # ROCKETMQ_ACCESS_KEY, ROCKETMQ_SECRET_KEY, and STORE for a Redis URL
            - secretRef: {name: totals, optional: true}
          ports:
            - {name: http, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 1Gi} # state beyond a third of this goes to the volume
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: job, mountPath: /etc/sluice, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: job
          configMap: {name: totals}
        - name: data
          persistentVolumeClaim: {claimName: totals}
        - name: tmp
          emptyDir: {}
