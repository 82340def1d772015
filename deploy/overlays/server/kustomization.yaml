# The CronJobs, and `biller serve` beside them. It speaks plain HTTP: put an Ingress with TLS before the Service.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: biller
labels:
  - pairs:
      app.kubernetes.io/name: biller
    includeTemplates: true
resources:
  - ../../base
  - server.yaml
