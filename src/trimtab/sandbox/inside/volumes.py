"""The default StorageClass: a folder for each claim, tied to the node that first needs it."""

import asyncio
import shutil
from pathlib import Path

from trimtab.kube import Api
from trimtab.model import Json, Resource, View
from trimtab.sandbox.inside.api import retry, watch, write

_PROVISIONER = "sandbox.trimtab/local"
_STORAGE_CLASS = {
    "metadata": {"name": "standard", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
    "provisioner": _PROVISIONER,
    "volumeBindingMode": "WaitForFirstConsumer",
}


class _Stored(View, frozen=True):
    """A claim or a volume."""

    spec: Json = {}
    status: Json = {}


_CLAIM = Resource("v1", "PersistentVolumeClaim", "persistentvolumeclaims", _Stored)
_VOLUME = Resource("v1", "PersistentVolume", "persistentvolumes", _Stored, namespaced=False)


async def provide(api: Api, root: Path, tasks: asyncio.TaskGroup) -> None:
    """Creates the StorageClass, and starts the tasks that create and delete its volumes."""

    async def create(claim: _Stored, node: str) -> None:
        folder = root / f"pvc-{claim.uid}"
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o777)  # Kubernetes applies no fsGroup to a hostPath.
        await write(api, "POST", _VOLUME.path(), _volume(claim, node, folder))

    async def delete(name: str) -> None:
        shutil.rmtree(root / name, ignore_errors=True)
        await write(api, "DELETE", _VOLUME.path(name=name), {})

    def claim_changed(claim: _Stored) -> None:
        annotations = claim.metadata.annotations
        ours = annotations.get("volume.kubernetes.io/storage-provisioner") == _PROVISIONER
        node = annotations.get("volume.kubernetes.io/selected-node")
        if ours and node and not claim.spec.get("volumeName"):
            tasks.create_task(retry(lambda: create(claim, node)))

    def volume_changed(volume: _Stored) -> None:
        ours = volume.metadata.annotations.get("pv.kubernetes.io/provisioned-by") == _PROVISIONER
        policy = volume.spec.get("persistentVolumeReclaimPolicy")
        if ours and policy == "Delete" and volume.status.get("phase") == "Released":
            tasks.create_task(retry(lambda: delete(volume.name)))

    await retry(lambda: write(api, "POST", "/apis/storage.k8s.io/v1/storageclasses", _STORAGE_CLASS))
    tasks.create_task(watch(api, _CLAIM, claim_changed))
    tasks.create_task(watch(api, _VOLUME, volume_changed))


def _volume(claim: _Stored, node: str, folder: Path) -> Json:
    owner = claim.metadata
    on_node = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
    return {
        "metadata": {"name": folder.name, "annotations": {"pv.kubernetes.io/provisioned-by": _PROVISIONER}},
        "spec": {
            "claimRef": {"namespace": owner.namespace, "name": owner.name, "uid": owner.uid},
            "storageClassName": claim.spec["storageClassName"],
            "accessModes": claim.spec["accessModes"],
            "capacity": {"storage": claim.spec["resources"]["requests"]["storage"]},
            "persistentVolumeReclaimPolicy": "Delete",
            "hostPath": {"path": str(folder)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_node]}]}},
        },
    }
