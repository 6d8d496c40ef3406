"""The operator as a pod, with nothing but its ServiceAccount's mounted token."""

import sys

from tests.support.kube import Kube
from tests.support.manifests import ray_cluster
from tests.support.operator import ACCOUNT, LEASE, NAMESPACE, ROOT, TRIMTAB
from tests.support.waiting import eventually


def test_it_finds_its_credentials_and_its_namespace_by_itself(sandbox, kube):
    folders = sorted({sys.base_prefix, sys.prefix, str(ROOT)} - {"/usr"})
    container = {
        "name": "trimtab",
        "image": "busybox",
        "env": [{"name": "PYTHONPATH", "value": str(ROOT / "src")}],
        "command": [*TRIMTAB, "run", f"--watch-namespace={kube.namespace}"],
        "volumeMounts": [
            {"name": f"v{n}", "mountPath": path, "readOnly": True} for n, path in enumerate(folders)
        ],
    }
    volumes = [{"name": f"v{n}", "hostPath": {"path": path}} for n, path in enumerate(folders)]
    spec = {"serviceAccountName": ACCOUNT, "containers": [container], "volumes": volumes}
    system = Kube(sandbox, NAMESPACE)
    system.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "operator"}, "spec": spec})
    try:
        kube.create(ray_cluster(groups=[]))
        eventually(kube.head, 60)
        assert system.get("leases", LEASE)["spec"]["holderIdentity"].startswith("operator_")
    finally:
        print(system.kubectl("logs", "operator", check=False))
        system.kubectl("delete", "pod", "operator")
    assert not system.get("leases", LEASE)["spec"]["holderIdentity"]
