apiVersion: batch/v1
kind: CronJob
metadata:
  name: biller-run
spec:
  schedule: "7 * * * *"
  suspend: true # until you have seen a dry run and a --limit run: see docs/deploying.md
  startingDeadlineSeconds: 1800
  jobTemplate:
    spec:
      # Ends before the next tick, which goes on where this one stopped, oldest due first.
      activeDeadlineSeconds: 3480
      template:
        spec:
          containers:
            - name: biller
              args: [run, --once, --json]
