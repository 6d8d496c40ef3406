"""An incremental upgrade and its rollback, with real Serve capacities, and Traefik as the Gateway."""

import asyncio
import json
import os
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.greeter import IMAGE, Greeter
from tests.support.load import Load
from tests.support.manifests import group
from tests.support.stand_ins import serving
from tests.support.waiting import eventually
from trimtab.model.meta import Resource, View
from trimtab.ray.service.routing import GATEWAY, HTTP_ROUTE
from trimtab.sandbox.addresses import HUB
from trimtab.sandbox.install.cache import Cache, default_root
from trimtab.sandbox.install.conda import Bundle

pytestmark = pytest.mark.slow

TRAEFIK = Bundle("traefik", "Traefik", ("traefik 3.*",))
GROUP = GATEWAY.group
GATEWAY_CLASS = Resource(f"{GROUP}/v1", "GatewayClass", "gatewayclasses", View, namespaced=False)
ALSO_WATCHED = [
    Resource(f"{GROUP}/v1", "GRPCRoute", "grpcroutes", View),
    Resource(f"{GROUP}/v1", "TLSRoute", "tlsroutes", View),
    Resource(f"{GROUP}/v1", "BackendTLSPolicy", "backendtlspolicies", View),
    Resource(f"{GROUP}/v1beta1", "ReferenceGrant", "referencegrants", View),
]
REPLICAS = """
import json, os, urllib.request
headers = {"Authorization": "Bearer " + os.environ["RAY_AUTH_TOKEN"]}
request = urllib.request.Request("http://127.0.0.1:8265/api/serve/applications/", headers=headers)
application = json.load(urllib.request.urlopen(request))["applications"]["greeter"]
print(application["deployments"]["Greeter"]["target_num_replicas"])
"""


@contextmanager
def traefik(sandbox, kube):
    """Returns its address. It runs in the sandbox's network, beside the control plane."""
    program = asyncio.run(TRAEFIK.install(Cache(default_root()))) / "bin/traefik"
    flags = [
        "--providers.kubernetesgateway",
        "--entrypoints.web.address=:80",
        "--global.checknewversion=false",
    ]
    env = os.environ | {"KUBECONFIG": str(sandbox.inner_kubeconfig)}
    with serving(kube, GATEWAY_CLASS, GATEWAY, HTTP_ROUTE, *ALSO_WATCHED):
        spec = {"controllerName": "traefik.io/gateway-controller"}
        body = {
            "apiVersion": f"{GROUP}/v1",
            "kind": "GatewayClass",
            "metadata": {"name": "traefik"},
            "spec": spec,
        }
        kube.kubectl("create", "-f", "-", input=json.dumps(body))
        with subprocess.Popen(sandbox.command([program, *flags]), env=env) as process:
            try:
                yield f"http://{HUB}/"
            finally:
                process.kill()


def test_traffic_and_capacity_move_in_steps_and_back(sandbox, kube, operator):
    greeter = Greeter(kube)
    pace = {
        "maxSurgePercent": 50,
        "stepSizePercent": 25,
        "intervalSeconds": 10,
        "gatewayClassName": "traefik",
    }
    greeter.spec["upgradeStrategy"] = {
        "type": "NewClusterWithIncrementalUpgrade",
        "clusterUpgradeOptions": pace,
    }
    # Ray's autoscaler needs a group, though the head has room for every replica.
    greeter.spec["rayClusterConfig"] |= {
        "enableInTreeAutoscaling": True,
        "workerGroupSpecs": [group(replicas=0)],
    }
    greeter.spec["rayClusterDeletionDelaySeconds"] = 0
    greeter.spec["serveConfigV2"] = greeter.config("user_config:", "num_replicas: 2\n        user_config:")

    def replicas(cluster):
        return int(kube.run_python(REPLICAS, cluster))

    def wait_for_traffic(percent):
        eventually(lambda: greeter.role("pending")["trafficRoutedPercent"] >= percent, 300)
        return greeter.cluster("pending")

    with traefik(sandbox, kube) as url:
        old = greeter.start()
        greeter.wait("UpToDate", "UpToDate", seconds=60)
        load = Load(kube, url)

        greeter.edit({IMAGE: "rayproject/ray:2.61.0-py311"})
        tried = wait_for_traffic(50)
        eventually(lambda: greeter.role("active")["targetCapacity"] == 50)
        eventually(lambda: replicas(old) == 1)
        greeter.edit({IMAGE: "rayproject/ray:2.61.0"})
        greeter.wait("RollbackInProgress", "DesiredClusterSpecChanged")
        eventually(lambda: kube.get("rayclusters", tried) is None, 240)
        assert (greeter.cluster(), replicas(old)) == (old, 2)

        greeter.edit({IMAGE: "rayproject/ray:2.61.0-py312"})
        new = wait_for_traffic(25)
        assert replicas(new) == 1
        eventually(lambda: kube.get("rayclusters", old) is None, 240)
        assert (greeter.cluster(), replicas(new)) == (new, 2)
        (backend,) = kube.get("httproutes", "greeter-httproute")["spec"]["rules"][0]["backendRefs"]
        assert (backend["name"], backend["weight"]) == (f"{new}-serve-svc", 100)
        assert set(load.answers()) == {f"Hello from {name}" for name in (old, tried, new)}
