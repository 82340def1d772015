apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: biller
labels:
  - pairs:
      app.kubernetes.io/name: biller
    includeTemplates: true
resources:
  - namespace.yaml
  - run.yaml
  - reconcile.yaml
  - report.yaml
patches:
  - path: every-cronjob.yaml
    target:
      kind: CronJob
configMapGenerator:
  - name: biller
    literals:
      - BILLER_TIMEZONE=UTC
