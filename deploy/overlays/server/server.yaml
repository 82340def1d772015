apiVersion: apps/v1
kind: Deployment
metadata:
  name: biller-serve
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/component: server }
  template:
    metadata:
      labels: { app.kubernetes.io/component: server }
    spec:
      terminationGracePeriodSeconds: 35 # 5 s for the Service to let go, and biller drains within 24 s
      automountServiceAccountToken: false
      enableServiceLinks: false # the Service below would add BILLER_… variables
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: migrate
          image: biller
          args: [migrate]
          envFrom:
            - configMapRef: { name: biller }
            - secretRef: { name: biller }
            - secretRef: { name: biller-owner, optional: true }
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: { cpu: 50m, memory: 64Mi }
            limits: { memory: 256Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
      containers:
        - name: biller
          image: biller
          args: [serve, --listen, ":8080"]
          ports:
            - { name: http, containerPort: 8080 }
          envFrom:
            - configMapRef: { name: biller }
            - secretRef: { name: biller }
            - secretRef: { name: biller-server, optional: true } # its own STRIPE_API_KEY, which then wins
          readinessProbe:
            httpGet: { path: /healthz, port: http }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            initialDelaySeconds: 30
            timeoutSeconds: 5
          lifecycle:
            preStop:
              sleep: { seconds: 5 }
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: biller-serve
spec:
  selector: { app.kubernetes.io/component: server }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: biller-serve
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/component: server }
