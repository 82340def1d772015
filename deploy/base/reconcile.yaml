apiVersion: batch/v1
kind: CronJob
metadata:
  name: biller-reconcile
spec:
  schedule: "37 4 * * *"
  startingDeadlineSeconds: 43200
  jobTemplate:
    spec:
      activeDeadlineSeconds: 21600
      template:
        spec:
          containers:
            - name: biller
              args: [reconcile, --json]
