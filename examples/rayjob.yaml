# One job on a cluster of its own. If it fails or its head is lost, it gets one more try on a new cluster.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: squares
spec:
  entrypoint: |
    python -c '
    import os, ray
    square = ray.remote(lambda number: number * number)
    print("Sum:", sum(ray.get([square.remote(n) for n in range(int(os.environ["COUNT"]))])))
    '
  runtimeEnvYAML: |
    env_vars:
      COUNT: "10"
  backoffLimit: 1
  activeDeadlineSeconds: 600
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
