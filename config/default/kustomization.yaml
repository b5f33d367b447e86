# What the chart installs with no values, but for the Secret signalbox-redis:
# a password cannot be shipped, so you create it. See docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - ../crd
  - ../rbac
  - ../manager
  - ../redis
components:
  - ../credentials
patches:
  # Deleting the CRD would delete every breaker.
  - patch: |
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata:
        name: circuitbreakers.signalbox.dev
        annotations:
          argocd.argoproj.io/sync-options: Delete=false,Prune=false
          kustomize.toolkit.fluxcd.io/prune: disabled
