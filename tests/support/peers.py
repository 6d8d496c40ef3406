"""The operators that Trimtab replaces, as pods. They are not ours to install: see CONTRIBUTING.md."""

from tests.support.kube import Kube
from tests.support.waiting import eventually
from trimtab.install.family import Family


class Peer:
    """Runs as its namespace's default account, from the image of its name, and holds the Lease on return."""

    def __init__(self, sandbox, namespace, name, family, container, **spec):
        self._home, self._name = Kube(sandbox, namespace), name
        spec["containers"] = [{"name": "operator", "image": name, **container}]
        earlier = self._holder(family)
        self._home.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
        eventually(lambda: (holder := self._holder(family)) != earlier and holder.startswith(f"{name}_"), 60)

    def _holder(self, family):
        return (self._home.get("leases", family.lease) or {}).get("spec", {}).get("holderIdentity", "")

    def stop(self):
        self._home.kubectl("delete", "pod", self._name)


def kuberay(sandbox, namespace, *flags, **spec):
    return Peer(sandbox, namespace, "kuberay", Family.RAY, {"args": list(flags)}, **spec)


def numaplane(sandbox, namespace):
    container = {
        "args": ["--leader-elect"],
        "volumeMounts": [{"name": "config", "mountPath": "/etc/numaplane"}],
    }
    volume = {"name": "config", "configMap": {"name": "numaplane-controller-config"}}
    return Peer(sandbox, namespace, "numaplane", Family.NUMAFLOW, container, volumes=[volume])


def make_admins(sandbox, *namespaces):
    accounts = (f"--serviceaccount={each}:default" for each in namespaces)
    Kube(sandbox).kubectl("create", "clusterrolebinding", "peers", "--clusterrole=cluster-admin", *accounts)


def restarts(kube):
    """Of each running pod's containers, by its UID. It holds still while nothing is replaced or restarted."""
    return {
        pod["metadata"]["uid"]: [each["restartCount"] for each in pod["status"].get("containerStatuses", ())]
        for pod in kube.list("pods")
        if pod["status"]["phase"] != "Succeeded"
    }
