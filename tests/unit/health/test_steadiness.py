"""A message holds still while its fault lasts, and keeps the first cause."""

import pytest

from tests.unit.health.pods import (
    KEY_ERROR,
    NO_MAP,
    NO_SECRET,
    NOT_FOUND,
    NOW,
    OOM,
    OS_ERROR,
    Passes,
    container,
    exited,
    looping,
    pod,
    running,
    unschedulable,
    waiting,
)
from trimtab.health.diagnosis import Diagnosis
from trimtab.model.pod import Pod
from trimtab.ray.cluster.pods.diagnosis import diagnose


def judge(passes: Passes, head: Pod) -> Diagnosis:
    return passes.settle(lambda observed: diagnose(observed, head, []))


LASTING = {
    "crash loop": [
        pod(container(exited(1))),
        pod(container(running(1), exited(1))),
        pod(looping(exited(1))),
        pod(container(exited(1), exited(1), restartCount=2)),
        pod(looping(exited(137), restarts=7)),
    ],
    "image pull": [
        pod(container(waiting("ErrImagePull", NOT_FOUND))),
        pod(container(waiting("ImagePullBackOff", "Back-off pulling image"))),
        pod(container(waiting("ImagePullBackOff", f"Back-off pulling image: ErrImagePull: {NOT_FOUND}"))),
    ],
    "nodes come and go": [
        unschedulable("0/2 nodes are available: 1 Insufficient cpu, 1 Insufficient memory. preemption: a"),
        unschedulable("0/11 nodes are available: 10 Insufficient memory, 9 Insufficient cpu. preemption: b"),
    ],
    "out of memory, then its aftermath": [
        pod(container(OOM)),
        pod(container(running(1), OOM)),
        pod(looping(exited(1), restarts=2)),
        pod(container(running(100), exited(143), restartCount=3)),
    ],
    "mount": [pod(), pod()],
}


@pytest.mark.parametrize("history", LASTING.values(), ids=LASTING)
def test_a_lasting_fault_is_written_once(history: list[Pod]) -> None:
    passes = Passes({("ray", True): KEY_ERROR, ("ray", False): KEY_ERROR}, [NO_SECRET, NO_MAP])
    judge(passes, history[0])
    written = list(passes.written)
    for head in history[1:]:
        passes.restart_operator()
        passes.events = passes.events[::-1]
        judge(passes, head)
    assert passes.written == written


@pytest.mark.parametrize(
    ("log", "quote"),
    [("", "KeyError"), ("Failed to connect to GCS within 60 seconds", "KeyError"), (OS_ERROR, "OSError")],
    ids=["silence", "aftermath", "a new error"],
)
def test_the_first_error_gives_way_only_to_a_new_one(log: str, quote: str) -> None:
    passes = Passes({("ray", True): KEY_ERROR})
    judge(passes, pod(looping(exited(1))))
    passes.logs = {("ray", True): log}
    judge(passes, pod(looping(exited(1), restarts=2)))
    assert quote in passes.written[-1]


def test_a_neighbours_later_error_does_not_hide_the_first() -> None:
    passes = Passes({("udf", True): KEY_ERROR, ("ray", True): OS_ERROR})
    judge(passes, pod(container(running(5)), looping(exited(1), "udf")))
    judge(passes, pod(looping(exited(1)), looping(exited(1), "udf")))
    assert "KeyError" in passes.written[-1]


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [(pod(looping(OOM)), pod(container(running(70))), "ProbeFailing"), (pod(), pod(age=9), "PodsStarting")],
)
def test_a_namesake_does_not_inherit_a_cause(before: Pod, after: Pod, reason: str) -> None:
    passes = Passes(events=[NO_SECRET])
    judge(passes, before)
    passes.events = []
    cause = judge(passes, after).cause
    assert cause and cause.reason == reason


def test_a_cause_outlives_its_events() -> None:
    passes = Passes(events=[NO_SECRET])
    first = judge(passes, pod()).cause
    passes.events, passes.now = [], NOW + 7200
    assert judge(passes, pod()).cause == first
