# `kubectl kustomize deploy` shows the base. To deploy it, copy overlays/example.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - base
