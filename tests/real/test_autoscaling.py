"""Ray's real autoscalers, on real demand."""

import time

import pytest

from tests.support.manifests import group, ray_cluster
from tests.support.waiting import eventually

HOLD = """
import ray
ray.init(namespace="test")
@ray.remote(num_cpus=1, max_restarts=-1)
class Holder:
    pass
Holder.options(name="{name}", lifetime="detached").remote()
print("asked")
"""
RELEASE = """
import ray
ray.init(namespace="test")
for name in ("first", "second"):
    ray.kill(ray.get_actor(name))
print("released")
"""
VERSIONS = ("v1", "v2")


@pytest.mark.slow
def test_both_scale_up_and_down_through_a_restart_and_a_lost_lease(sandbox, kube, start_operator):
    operator = start_operator()
    for version in VERSIONS:
        options = {
            "version": version,
            "idleTimeoutSeconds": 25,
        }  # Longer than the freeze, which stalls it too.
        head, groups = {"rayStartParams": {"num-cpus": "0"}}, [group(replicas=0, maxReplicas=2)]
        kube.create(
            ray_cluster(version, groups, head=head, enableInTreeAutoscaling=True, autoscalerOptions=options)
        )

    def each_has(workers):
        for version in VERSIONS:
            eventually(
                lambda v=version: kube.status(v)["readyWorkerReplicas"] == len(kube.workers(v)) == workers,
                240,
            )
            kube.wait_ready(version)

    each_has(0)
    operator.kill()
    for version in VERSIONS:
        kube.run_python(HOLD.format(name="first"), version)
    operator = start_operator()
    each_has(1)

    sandbox.freeze_api_server()
    time.sleep(16)
    sandbox.thaw_api_server()
    assert operator.logged("lost the lease")
    for version in VERSIONS:
        kube.run_python(HOLD.format(name="second"), version)
    each_has(2)

    for version in VERSIONS:
        kube.run_python(RELEASE, version)
    each_has(0)
    assert not any(kube.condition("ReplicasOverridden", version) for version in VERSIONS)
    assert operator.log("error") == []

    for version in VERSIONS:
        account = f"--as=system:serviceaccount:{kube.namespace}:{version}"
        answers = [
            kube.kubectl("auth", "can-i", "patch", f"raycluster/{name}", account, check=False)
            for name in VERSIONS
        ]
        assert [answer.startswith("yes") for answer in answers] == [name == version for name in VERSIONS]
        managers = kube.get("rayclusters", version)["metadata"]["managedFields"]
        assert "python-requests" in {entry["manager"] for entry in managers}
