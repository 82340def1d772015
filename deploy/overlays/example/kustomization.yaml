# Copy this folder beside itself, and make it yours. docs/deploying.md goes through it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: biller
resources:
  - ../../base # or ../parallel
images:
  - name: biller
    newName: registry.example.com/biller
    newTag: v1
configMapGenerator:
  - name: biller
    behavior: merge
    literals:
      - BILLER_DAILY_CAP=usd=50000
      - BILLER_PUSHGATEWAY=http://pushgateway.monitoring:9091
patches:
  - patch: |
      apiVersion: batch/v1
      kind: CronJob
      metadata:
        name: biller-run
        namespace: biller
      spec:
        suspend: true # false starts hourly billing
