apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: {name: redis}
spec:
  secretTargetRef:
    - {parameter: password, name: folkmoot, key: REDIS_PASSWORD}
---
# Lag adds workers, one for each FOLKMOOT_CONCURRENCY requests that wait. Workers that keep up
# have no lag, so the count of requests in hand is what keeps them.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: agent}
spec:
  scaleTargetRef: {name: agent}
  minReplicaCount: 1
  maxReplicaCount: 32
  triggers:
    - type: redis-streams
      authenticationRef: {name: redis}
      metadata:
        address: redis.folkmoot.svc:6379
        stream: "{folkmoot}:queue:agent"
        consumerGroup: folkmoot
        lagCount: "16"
        activationLagCount: "0"
    - type: redis-streams
      authenticationRef: {name: redis}
      metadata:
        address: redis.folkmoot.svc:6379
        stream: "{folkmoot}:queue:agent:bulk"
        consumerGroup: folkmoot
        lagCount: "16"
        activationLagCount: "0"
    - type: redis-streams
      authenticationRef: {name: redis}
      metadata:
        address: redis.folkmoot.svc:6379
        stream: "{folkmoot}:queue:agent"
        consumerGroup: folkmoot
        pendingEntriesCount: "12"
    - type: redis-streams
      authenticationRef: {name: redis}
      metadata:
        address: redis.folkmoot.svc:6379
        stream: "{folkmoot}:queue:agent:bulk"
        consumerGroup: folkmoot
        pendingEntriesCount: "12"
