"""What KubeRay had left undone. Taking over changes nothing, so that waits for an edit or for consent."""

from trimtab.model.conditions import Cause, Condition
from trimtab.model.meta import View
from trimtab.model.plan import annotate
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.cluster.spec import Cluster
from trimtab.ray.cluster.work import Work

LEFT_UNDONE = "LeftUndone"
CONSENT = "trimtab/finish-take-over"
SPEC_AT_TAKE_OVER = "trimtab/spec-at-take-over"
ADVICE = f'To have that done, edit the spec or annotate it with {CONSENT}: "true".'


def has_consent(subject: View) -> bool:
    return subject.metadata.annotations.get(CONSENT) == "true"


def are_held(cluster: Cluster) -> bool:
    """The fingerprint leaves out what the autoscaler edits, so only a person's edit ends the wait."""
    noted = cluster.subject.metadata.annotations.get(SPEC_AT_TAKE_OVER, cluster.fingerprint)
    return noted == cluster.fingerprint and not has_consent(cluster.subject)


def report(work: Work, what: str) -> None:
    subject = work.cluster.subject
    if all(each.type != LEFT_UNDONE for each in work.conditions):
        work.conditions.append(Condition.because(LEFT_UNDONE, True, Cause("TakenOverAsItWas", what, ADVICE)))
        if SPEC_AT_TAKE_OVER not in subject.metadata.annotations:
            work.intent.append(
                annotate(RAY_CLUSTER, subject, {SPEC_AT_TAKE_OVER: work.cluster.fingerprint}, why="")
            )
