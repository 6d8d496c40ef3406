from dataclasses import replace

import msgspec
import pytest

from trimtab.model.core import Custom, CustomMeta
from trimtab.planning import status
from trimtab.planning.cause import Cause
from trimtab.planning.context import Context
from trimtab.planning.observed import Observed
from trimtab.planning.reasons import Category, Reason
from trimtab.planning.status import READY, Condition
from trimtab.ray.api.cluster import RayClusterStatus

CAUSE = Cause(
    Reason.CERTIFICATE_NOT_ISSUED,
    "Any wording. Next step: even this.",
    "Do that.",
    transient=True,
    pod="p",
    container="c",
    node="n",
    field="spec.f",
    detail="d",
    quote="q",
)


def stored_as(fields, generation=1, **annotations):
    meta = CustomMeta("c", "ns", "uid", generation=generation, annotations=annotations)
    return Custom(meta, status=msgspec.Raw(msgspec.json.encode(fields)))


def written(before, cause=CAUSE, now=100, holds=False):
    subject = stored_as(before)
    built = status.build(Observed(subject, now), RayClusterStatus(), [Condition.because(READY, holds, cause)])
    return status.encode(subject, built)


def test_a_cause_comes_back_whole_whatever_its_wording():
    assert status.read(stored_as(written({})), RayClusterStatus).cause() == CAUSE


def test_a_stored_cause_is_ignored_once_another_operator_has_rewritten_the_condition():
    fields = written({})
    fields["conditions"][0] |= {"reason": "Theirs", "message": "Something else."}
    cause = status.read(stored_as(fields), RayClusterStatus).cause()
    assert cause == Cause(Reason("Theirs"), "Something else.")
    assert cause.reason.category is Category.FAULT


def test_a_message_that_the_release_stored_gives_its_pod_container_and_error():
    message = 'Container ray of pod a exited with code 1. The error is: "KeyError". Next step: Look.'
    ready = {"type": READY, "status": "False", "reason": "CrashLoop", "message": message}
    cause = status.read(stored_as({"conditions": [ready]}), RayClusterStatus).cause()
    assert (cause.pod, cause.container, cause.quote, cause.advice) == ("a", "ray", "KeyError", "Look.")


@pytest.mark.parametrize("dropped", [(), ("causes",)])
def test_the_times_move_only_with_a_change(dropped):
    first = written({})
    stored = {name: value for name, value in first.items() if name not in dropped}
    assert written(stored, now=200) == first

    reworded = written(stored, replace(CAUSE, summary="Other."), now=200)
    assert reworded["lastUpdateTime"] == "1970-01-01T00:03:20Z"
    assert reworded["conditions"][0]["lastTransitionTime"] == "1970-01-01T00:01:40Z"
    assert (
        written(stored, now=200, holds=True)["conditions"][0]["lastTransitionTime"] == "1970-01-01T00:03:20Z"
    )


def test_a_field_that_does_not_fit_costs_only_itself_and_an_unknown_one_is_kept():
    before = {"state": "ready", "head": "nonsense", "fromTheFuture": [1]}
    assert status.read(stored_as(before), RayClusterStatus) == RayClusterStatus(state="ready")
    assert written(before)["fromTheFuture"] == [1]


@pytest.mark.parametrize(("spec_seen", "generation"), [(True, 5), (False, 4)])
def test_not_ready_changes_ready_alone(spec_seen, generation):
    other = {
        "type": "Other",
        "status": "True",
        "reason": "X",
        "message": "",
        "lastTransitionTime": "2020-01-01T00:00:00Z",
    }
    observed = Observed(stored_as({"state": "ready", "observedGeneration": 4, "conditions": [other]}, 5), 100)
    fields = (
        Context(observed=observed).plan(status=status.not_ready(observed, CAUSE, spec_seen=spec_seen)).status
    )
    assert (fields["state"], fields["observedGeneration"]) == ("ready", generation)
    assert [(each["type"], each["status"]) for each in fields["conditions"]] == [
        (READY, "False"),
        ("Other", "True"),
    ]
    assert fields["conditions"][1]["lastTransitionTime"] == other["lastTransitionTime"]


def test_a_spec_that_was_not_seen_advances_no_generation_but_that_of_ready():
    other = {"type": "Other", "status": "True", "reason": "X", "observedGeneration": 4}
    observed = Observed(stored_as({"conditions": [other]}, 5), 100)
    fields = status.encode(observed.subject, status.not_ready(observed, CAUSE, spec_seen=False))
    assert "observedGeneration" not in fields
    assert [each["observedGeneration"] for each in fields["conditions"]] == [5, 4]
