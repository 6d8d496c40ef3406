"""Why a Ray cluster's pods are not ready."""

from collections.abc import Sequence

from trimtab.health.diagnosis import Diagnosis
from trimtab.model.conditions import Cause
from trimtab.model.observed import Observed
from trimtab.model.pod import Pod


def diagnose(observed: Observed, head: Pod | None, workers: Sequence[Pod]) -> Diagnosis:
    """The cause is None exactly when all of these pods are ready."""
    for pod in filter(None, (head, *workers)):
        if not pod.ready:
            return Diagnosis(Cause("PodsStarting", f"Pod {pod.name} is not ready yet.", transient=True))
    return Diagnosis()


def post_mortem(observed: Observed, pod: Pod) -> Diagnosis:
    """Why a pod ended. The cause is None while its log is being read, and the pod is kept until then."""
    return Diagnosis(Cause("PodEnded", f"Pod {pod.name} ended."))
