# See docs/capacity.md for the image and the Secret that these need.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: folkmoot

resources: [namespace.yaml, redis.yaml, services.yaml, scaling.yaml]

images:
  - {name: folkmoot, newName: folkmoot, newTag: latest}

configMapGenerator:
  - name: folkmoot
    literals:
      - FOLKMOOT_HOST=0.0.0.0
      - FOLKMOOT_PORT=8700
      - FOLKMOOT_HEALTH_PORT=8701
      - FOLKMOOT_LOG_FORMAT=json
      - FOLKMOOT_CONCURRENCY=16

patches:
  - path: every-service.yaml
    target: {kind: Deployment}
