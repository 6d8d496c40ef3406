# A Serve application whose source is in a ConfigMap. Edit `greeting` for an update in place, or the image for an
# upgrade through a new cluster.
apiVersion: v1
kind: ConfigMap
metadata:
  name: greeter
data:
  greeter.py: |
    import asyncio, os
    from ray import serve
    from starlette.responses import StreamingResponse

    @serve.deployment(user_config={"greeting": "Hello"})
    class Greeter:
        def reconfigure(self, config):
            self.text = f"{config['greeting']} from {os.environ['RAY_CLUSTER_NAME']}\n"

        async def __call__(self, request):
            if "seconds" not in request.query_params:
                return self.text
            return StreamingResponse(self.repeat(int(request.query_params["seconds"])))

        async def repeat(self, seconds):
            for _ in range(seconds):
                yield self.text
                await asyncio.sleep(1)

    app = Greeter.bind()
---
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: greeter
  annotations:
    trimtab/progress-deadline: 10m # A new cluster that gets nowhere for this long is removed.
spec:
  serveConfigV2: |
    applications:
      - name: greeter
        import_path: greeter:app
        deployments:
          - name: Greeter
            user_config: {greeting: Hello}
            ray_actor_options: {num_cpus: 0.1}
  rayClusterConfig:
    rayVersion: "2.61.0"
    headGroupSpec:
      template:
        spec:
          containers:
            - name: ray-head
              image: rayproject/ray:2.61.0
              env: [{name: PYTHONPATH, value: /home/ray/app}]
              volumeMounts: [{name: app, mountPath: /home/ray/app}]
              resources:
                requests: {cpu: "1", memory: 2Gi}
                limits: {memory: 4Gi}
          volumes: [{name: app, configMap: {name: greeter}}]
