# docs/cluster.md says how to make the Secret "glovebox" that this needs. Then: kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml, disruption-budget.yaml]
images:
  # Where you pushed the image that deploy/Dockerfile builds.
  - { name: glovebox, newName: registry.example.com/glovebox, newTag: "1" }
configMapGenerator:
  - { name: glovebox, files: [config.json] }
