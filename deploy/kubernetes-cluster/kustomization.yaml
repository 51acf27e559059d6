# The single daemon of ../kubernetes, as replicas without volumes. Its notes on the image and the secret hold here too.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../kubernetes, disruption.yaml]
configMapGenerator:
  - name: driftwatch
    behavior: replace
    files: [config.yaml]
patches:
  - path: replicas.yaml
    target: {kind: StatefulSet, name: driftwatch}
