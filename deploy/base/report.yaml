apiVersion: batch/v1
kind: CronJob
metadata:
  name: biller-report
spec:
  # By noon UTC on the 2nd the month is over in every zone, and the daily reconcile has covered its last day.
  schedule: "37 12 2 * *"
  startingDeadlineSeconds: 604800
  jobTemplate:
    spec:
      activeDeadlineSeconds: 7200
      template:
        spec:
          containers:
            - name: biller
              args: [report, --month, last, --format, xlsx, --output, /reports]
              volumeMounts:
                - { name: reports, mountPath: /reports }
          volumes:
            - name: reports
              persistentVolumeClaim: { claimName: biller-reports }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: biller-reports
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 5Gi }
