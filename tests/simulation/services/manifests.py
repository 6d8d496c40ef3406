"""The RayService that the simulation runs, and how to read it back."""

from dataclasses import dataclass

from msgspec.json import decode, encode

from tests.simulation.manifests import NAMESPACE, image_of, ray_cluster
from tests.simulation.model.apiserver import merged
from tests.simulation.model.storage import condition, terminating
from tests.simulation.world import Setup

SERVICE, SERVE_LABEL = "shop", "ray.io/serve"
ROLES = ACTIVE, PENDING = "activeServiceStatus", "pendingServiceStatus"
DEADLINE, RETRY = "trimtab/progress-deadline", "trimtab/retry"
DRAIN_TIMEOUT = 120

SLOW, FAILING, REFUSED, UNREADABLE = "slow", "failing", "refused", "unreadable"
"""Versions of the application. Any other soon runs."""


@dataclass(frozen=True)
class ServiceSetup(Setup):
    workers: int = 1
    head_serves: bool = True
    surge: int | None = None
    """With one, upgrades are incremental."""
    step: int = 25
    interval: int = 5
    deletion_delay: int = 20
    deadline: int | None = None


def ray_service(setup):
    annotations = {
        "trimtab/drain-timeout": f"{DRAIN_TIMEOUT}s",
        DEADLINE: setup.deadline and f"{setup.deadline}s",
    }
    spec = {
        "serveConfigV2": serve_config("v1"),
        "rayClusterConfig": cluster_config(setup, ""),
        "rayClusterDeletionDelaySeconds": setup.deletion_delay,
        "excludeHeadPodFromServeSvc": bool(setup.workers) and not setup.head_serves,
        "upgradeStrategy": setup.surge and _incremental(setup),
    }
    metadata = {"namespace": NAMESPACE, "name": SERVICE, "annotations": annotations}
    return merged({"apiVersion": "ray.io/v1", "kind": "RayService"}, {"metadata": metadata, "spec": spec})


def cluster_config(setup, image_suffix):
    """No autoscaler runs here, so `minReplicas` is what gives a cluster its workers."""
    spec = ray_cluster(ray_version=setup.ray_version + image_suffix, a=setup.workers)["spec"]
    spec["workerGroupSpecs"][0]["minReplicas"] = setup.workers
    return spec | {"rayVersion": setup.ray_version, "enableInTreeAutoscaling": bool(setup.surge)}


def serve_config(version):
    if version == UNREADABLE:
        return "applications: ["
    applications = [{"name": "front", "import_path": "front"}, {"name": "back", "import_path": version}]
    return encode({"applications": applications}).decode()


def _incremental(setup):
    options = {
        "maxSurgePercent": setup.surge,
        "stepSizePercent": min(setup.step, setup.surge),
        "intervalSeconds": setup.interval,
        "gatewayClassName": "model",
    }
    return {"type": "NewClusterWithIncrementalUpgrade", "clusterUpgradeOptions": options}


def versions_in(config):
    """By application."""
    return {each["name"]: each["import_path"] for each in config["applications"]}


def declared_by(service):
    """The version of each application, or None if the config cannot be read."""
    text = service["spec"]["serveConfigV2"]
    return None if text == serve_config(UNREADABLE) else versions_in(decode(text))


def image_in(cluster_spec):
    return image_of(cluster_spec["headGroupSpec"]["template"])


def wanted_image(service):
    return image_in(service["spec"]["rayClusterConfig"])


def role_of(service, role):
    return service.get("status", {}).get(role, {})


def holder_of(service, role):
    return role_of(service, role).get("rayClusterName", "")


def shares_of(service):
    """The traffic that status gives to each cluster, in per cent."""
    shares = {
        holder_of(service, role): role_of(service, role).get("trafficRoutedPercent", 100 * (role == ACTIVE))
        for role in ROLES
    }
    return {name: share for name, share in shares.items() if name and share}


def is_ending(service):
    return service is None or terminating(service) or condition(service, "Suspending").get("status") == "True"


def verdict_of(service):
    return condition(service, "UpToDate")
