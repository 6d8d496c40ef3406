# A job at half past two each night, Paris time: once, also on the nights when the clocks change.
apiVersion: ray.io/v1
kind: RayCronJob
metadata:
  name: nightly
  annotations:
    trimtab/concurrency-policy: Forbid
    trimtab/starting-deadline: 2h
    trimtab/successful-jobs-history-limit: "3"
    trimtab/failed-jobs-history-limit: "5"
spec:
  schedule: "30 2 * * *"
  timeZone: Europe/Paris
  jobTemplate:
    entrypoint: python -c 'import ray; ray.init(); print(ray.cluster_resources())'
    shutdownAfterJobFinishes: true
    rayClusterSpec:
      rayVersion: "2.61.0"
      headGroupSpec:
        template:
          spec:
            containers:
              - name: ray-head
                image: rayproject/ray:2.61.0
                resources:
                  requests: {cpu: 500m, memory: 2Gi}
                  limits: {memory: 4Gi}
