# Has the operator give each namespace a Redis user and a Secret.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - credentials.yaml
patches:
  - target: {kind: Deployment, name: signalbox}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --manage-users}
