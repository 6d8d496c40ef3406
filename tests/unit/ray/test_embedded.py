import msgspec
import pytest

from trimtab.model.core import Custom, CustomMeta
from trimtab.planning.observed import Observed
from trimtab.ray.embedded import ClusterView
from trimtab.ray.settings import Settings


@pytest.mark.parametrize(
    ("reason", "is_fault"),
    [
        ("PodsStarting", False),
        ("Queued", False),
        ("CrashLoop", True),
        ("Recreating", True),
        ("Deleting", True),
    ],
)
def test_what_a_job_or_a_service_takes_for_a_fault_of_its_cluster(reason, is_fault):
    ready = {"type": "Ready", "status": "False", "reason": reason, "message": "Why."}
    cluster = Custom(CustomMeta("c"), status=msgspec.Raw(msgspec.json.encode({"conditions": [ready]})))
    assert bool(ClusterView(cluster, Observed(cluster, 0), Settings()).fault) is is_fault
