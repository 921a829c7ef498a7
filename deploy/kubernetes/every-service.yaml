# What all the Deployments have in common.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    metadata:
      labels: {app.kubernetes.io/part-of: folkmoot}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8701"}
    spec:
      # A service drains for up to 25 seconds.
      terminationGracePeriodSeconds: 40
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: service
          image: folkmoot
          imagePullPolicy: IfNotPresent
          envFrom:
            - configMapRef: {name: folkmoot}
            - secretRef: {name: folkmoot}
          env:
            - name: REDIS_PASSWORD
              valueFrom: {secretKeyRef: {name: folkmoot, key: REDIS_PASSWORD}}
            - name: FOLKMOOT_REDIS_URL
              value: redis://:$(REDIS_PASSWORD)@redis:6379/0
          ports:
            - {name: health, containerPort: 8701}
          readinessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          # Five minutes, as a restart does not help a service that is waiting for Redis.
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 15
            timeoutSeconds: 5
            failureThreshold: 20
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /cache, subPath: cache}
            - {name: scratch, mountPath: /tmp, subPath: tmp}
      volumes:
        - {name: scratch, emptyDir: {}}
