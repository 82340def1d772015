# What the three CronJobs share.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: every-cronjob
spec:
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 3
  failedJobsHistoryLimit: 5
  jobTemplate:
    spec:
      backoffLimit: 3 # for exit 1, after which running again is safe
      podFailurePolicy:
        rules:
          - action: Ignore # an eviction or a preemption uses up no retry
            onPodConditions:
              - { type: DisruptionTarget, status: "True" }
          - action: FailJob # wrong settings, or a person is needed: a retry would not help
            onExitCodes: { operator: In, values: [2, 3] }
      template:
        spec:
          restartPolicy: Never
          terminationGracePeriodSeconds: 30 # biller records what is in flight, and exits within 24 s
          automountServiceAccountToken: false
          enableServiceLinks: false # a Service named biller-… would add BILLER_… variables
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
                - secretRef: { name: biller-owner, optional: true } # the schema owner's DATABASE_URL, which then wins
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
              envFrom:
                - configMapRef: { name: biller }
                - secretRef: { name: biller }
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
