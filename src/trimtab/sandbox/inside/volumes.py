"""The default StorageClass: a folder for each claim, tied to the node that first needs it."""

import asyncio
import shutil
from pathlib import Path
from typing import Any

import msgspec

from trimtab.sandbox.api import Api, Metadata, Object, insist

_PROVISIONER = "sandbox.trimtab/local"
_STORAGE_CLASS = {
    "metadata": {"name": "standard", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
    "provisioner": _PROVISIONER,
    "volumeBindingMode": "WaitForFirstConsumer",
}


class _Annotated(Metadata):
    annotations: dict[str, str] = msgspec.field(default_factory=dict)


class _Stored(Object):
    """A claim or a volume."""

    metadata: _Annotated
    spec: dict[str, Any]
    status: dict[str, Any] = msgspec.field(default_factory=dict)


async def provide(api: Api, root: Path, tasks: asyncio.TaskGroup) -> None:
    async def create(claim: _Stored, node: str) -> None:
        folder = root / f"pvc-{claim.metadata.uid}"
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o777)  # Kubernetes applies no fsGroup to a hostPath.
        await api.write("POST", "/api/v1/persistentvolumes", _volume(claim, node, folder))

    async def delete(name: str) -> None:
        shutil.rmtree(root / name, ignore_errors=True)
        await api.write("DELETE", f"/api/v1/persistentvolumes/{name}", {})

    def claim_changed(claim: _Stored) -> None:
        notes = claim.metadata.annotations
        ours = notes.get("volume.kubernetes.io/storage-provisioner") == _PROVISIONER
        if (
            ours
            and not claim.spec.get("volumeName")
            and (node := notes.get("volume.kubernetes.io/selected-node"))
        ):
            tasks.create_task(insist(lambda: create(claim, node)))

    def volume_changed(volume: _Stored) -> None:
        ours = volume.metadata.annotations.get("pv.kubernetes.io/provisioned-by") == _PROVISIONER
        policy = volume.spec.get("persistentVolumeReclaimPolicy")
        if ours and policy == "Delete" and volume.status.get("phase") == "Released":
            tasks.create_task(insist(lambda: delete(volume.metadata.name)))

    await insist(lambda: api.write("POST", "/apis/storage.k8s.io/v1/storageclasses", _STORAGE_CLASS))
    tasks.create_task(api.follow("/api/v1/persistentvolumeclaims", _Stored, claim_changed, lambda _: None))
    tasks.create_task(api.follow("/api/v1/persistentvolumes", _Stored, volume_changed, lambda _: None))


def _volume(claim: _Stored, node: str, folder: Path) -> dict[str, Any]:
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
