# A head and two workers. It says nothing of authentication, so Trimtab generates the token that Ray 2.61 needs.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: hello
spec:
  rayVersion: "2.61.0"
  headGroupSpec:
    rayStartParams:
      num-cpus: "0" # Keeps tasks off the head.
    template:
      spec:
        containers:
          - name: ray-head
            image: rayproject/ray:2.61.0
            resources:
              requests: {cpu: 500m, memory: 2Gi}
              limits: {memory: 4Gi}
  workerGroupSpecs:
    - groupName: small
      replicas: 2
      template:
        spec:
          # One worker to a node where there is room, so that a dead node takes only one.
          topologySpreadConstraints:
            - maxSkew: 1
              topologyKey: kubernetes.io/hostname
              whenUnsatisfiable: ScheduleAnyway
              labelSelector:
                matchLabels: {ray.io/cluster: hello}
          containers:
            - name: ray-worker
              image: rayproject/ray:2.61.0
              resources:
                requests: {cpu: 500m, memory: 1Gi}
                limits: {memory: 2Gi}
