"""A range of manifests, each run until it settles, for the digests and names that come of them."""

from functools import partial

from tests.release.scenario import Scenario
from tests.simulation.manifests import (
    CLUSTER,
    GROUP,
    NAME,
    NODE_TYPE,
    foreign_pod,
    ray_cluster,
    template,
    worker_group,
)
from tests.simulation.model.apiserver import merged
from tests.simulation.model.storage import key_of, uid_of
from tests.simulation.services.manifests import ServiceSetup, ray_service
from tests.simulation.services.world import ServiceWorld
from tests.simulation.world import Setup, World

RICH_TEMPLATE = {
    "metadata": {"labels": {"team": "ml"}, "annotations": {"note": "naïve <&> ☃"}},
    "spec": {
        "nodeSelector": {"pool": "gpu"},
        "tolerations": [{"key": "gpu", "operator": "Exists"}],
        "volumes": [{"name": "scratch", "emptyDir": {}}],
        "containers": [
            {
                "name": "ray",
                "image": "rayproject/ray:2.55.0",
                "env": [{"name": "B", "value": "2"}, {"name": "A", "value": ""}],
                "ports": [
                    {"name": "dashboard", "containerPort": 8265},
                    {"name": "serve", "containerPort": 8000},
                ],
                "resources": {"limits": {"cpu": "1500m", "memory": "2Gi", "nvidia.com/gpu": 1}},
            }
        ],
    },
}
_GROUP = worker_group("a", 1, template("2.55.0"))
_PARAMETERS = {"rayStartParams": {"block": "true"}, "resources": {"disk": "2"}, "labels": {"zone": "b"}}

SPECS = {
    "plain": {},
    "rich-templates": {
        "headGroupSpec": {"template": RICH_TEMPLATE, "rayStartParams": {"dashboard-host": "0.0.0.0"}},
        "workerGroupSpecs": [worker_group("GPU-Group", 2, RICH_TEMPLATE), _GROUP | _PARAMETERS],
    },
    "multi-host": {"workerGroupSpecs": [_GROUP | {"numOfHosts": 2}]},
    "autoscaler": {"enableInTreeAutoscaling": True, "autoscalerOptions": {"version": "v2"}},
    "token": {"authOptions": {"mode": "token"}},
    "tls": {"tlsOptions": {"enabled": True}},
    "network-policy": {"networkPolicy": {"mode": "DenyAll"}},
    "ingress": {
        "headGroupSpec": {"enableIngress": True, "serviceType": "NodePort"},
        "headServiceAnnotations": {"a": "b"},
    },
    "redis": {"gcsFaultToleranceOptions": {"redisAddress": "redis:6379", "redisPassword": {"value": "x"}}},
    "embedded-store": {"gcsFaultToleranceOptions": {"backend": "rocksdb"}},
}
_BUDGETS = {"metadata": {"annotations": {"trimtab/disruption-budget": "1", "trimtab/protect-head": "true"}}}
_BAD_HEAD = {"headGroupSpec": {"template": template("2.55.0-no-such-image")}}
_BACKWARD_BOUNDS = {"spec": {"workerGroupSpecs": [_GROUP | {"minReplicas": 3, "maxReplicas": 1}]}}


async def _settle(world):
    for _ in range(3):
        await world.wait(10)
        for each in world.storage.all("certificates"):  # As cert-manager would.
            ready = {"type": "Ready", "status": "True", "observedGeneration": each["metadata"]["generation"]}
            world.server.patch("certificates", *key_of(each), {"status": {"conditions": [ready]}}, "status")


async def _run_cluster(world, changes):
    world.server.create("rayclusters", merged(ray_cluster(a=1), changes))
    await _settle(world)


async def _run_service(world, spec):
    world.server.create("rayservices", merged(ray_service(world.setup), {"spec": {"rayClusterConfig": spec}}))
    await _settle(world)


async def _take_over(world):
    """KubeRay made these pods, and has left one whose group is no longer in the spec."""
    uid = uid_of(world.server.create("rayclusters", ray_cluster(a=1)))
    owner = {"apiVersion": "ray.io/v1", "kind": "RayCluster", "name": NAME, "uid": uid, "controller": True}
    for node_type, group in (("head", "headgroup"), ("worker", "a"), ("worker", "gone")):
        labels = {CLUSTER: NAME, NODE_TYPE: node_type, GROUP: group, "ray.io/is-ray-node": "yes"}
        world.server.create("pods", foreign_pod(f"{NAME}-{group}", labels, [owner]))
    await _settle(world)


_CLUSTERS = {name: {"spec": spec} for name, spec in SPECS.items()} | {
    "budgets": _BUDGETS,
    "long-name": {"metadata": {"name": "a-name-that-is-as-long-as-a-cluster-may-have-01234567"}},
    "suspended": {"spec": {"suspend": True}},
    "paused": {"metadata": {"annotations": {"trimtab/paused": "true"}}},
    "invalid": _BACKWARD_BOUNDS,
    "bad-image": {"spec": _BAD_HEAD},
    "tls-with-waiting-pods": {"spec": SPECS["tls"] | _BAD_HEAD},
}

SCENARIOS = {
    **{
        f"cluster-spec-{name}": Scenario(World, Setup(), partial(_run_cluster, changes=each))
        for name, each in _CLUSTERS.items()
    },
    **{
        f"service-spec-{name}": Scenario(
            ServiceWorld, ServiceSetup(), partial(_run_service, spec=SPECS[name])
        )
        for name in ("rich-templates", "multi-host", "autoscaler", "token", "redis")
    },
    "service-spec-invalid": Scenario(ServiceWorld, ServiceSetup(), partial(_run_service, **_BACKWARD_BOUNDS)),
    "cluster-taken-over": Scenario(World, Setup(), _take_over),
}
