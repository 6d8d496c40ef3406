"""A Serve application with a replica on each worker."""

from journal import note
from ray import serve


@serve.deployment(num_replicas=2, max_replicas_per_node=1, ray_actor_options={"num_cpus": 0.1})
class Echo:
    def __init__(self):
        note("replica started")

    async def __call__(self, request):
        return "ok"


app = Echo.bind()
