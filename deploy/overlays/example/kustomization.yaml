# Copy this folder beside itself, and make it yours. docs/deploying.md goes through it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: biller
resources:
  - ../../base # or ../parallel, or ../server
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
      # Webhooks. BILLER_WEBHOOK_SECRET goes into the Secret biller.
      # - BILLER_WEBHOOK_URL=https://app.acme.example/hooks/biller
      # Mail. BILLER_SMTP_URL has a password, and goes into the Secret too.
      # - BILLER_MAIL_FROM=Acme <billing@acme.example>
      # The customer's page, with ../server. So does BILLER_LINK_SECRET, since the runs put links into mail.
      # - BILLER_PUBLIC_URL=https://billing.acme.example
      # - STRIPE_PUBLISHABLE_KEY=pk_live_…
patches:
  - patch: |
      apiVersion: batch/v1
      kind: CronJob
      metadata:
        name: biller-run
        namespace: biller
      spec:
        suspend: true # false starts hourly billing
