# Four pods to a run. They share the rate and the requests in flight through the ledger, so they
# help only where Stripe has raised the account's limits, or a run must not pause when a node goes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
patches:
  - patch: |
      apiVersion: batch/v1
      kind: CronJob
      metadata:
        name: biller-run
        namespace: biller
      spec:
        jobTemplate:
          spec:
            parallelism: 4
            completions: 4
            backoffLimit: 12
