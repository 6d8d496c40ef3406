from datetime import UTC, datetime
from typing import Any

import msgspec
import pytest

from trimtab.sandbox.inside.simulated import rules
from trimtab.sandbox.inside.simulated.pool import NodePool
from trimtab.sandbox.inside.simulated.rules import Step
from trimtab.sandbox.inside.simulated.views import Node, Pod

Json = dict[str, Any]
BOUND = {"spec": {"nodeName": "node1"}}
THEN = "2026-01-01T00:00:00Z"
SPOT = {"spec": {"taints": [{"key": "spot", "value": "yes", "effect": "NoSchedule"}]}}


def named(parts: Json) -> Json:
    return parts | {"metadata": {"name": "a"} | parts.get("metadata", {})}


def pod(parts: Json) -> Pod:
    return msgspec.convert(named(parts), Pod)


def node(parts: Json) -> Node:
    return msgspec.convert({"status": rules.healthy_node(datetime.now(UTC))} | named(parts), Node)


@pytest.mark.parametrize(
    ("parts", "step"),
    [
        ({}, Step.BIND),
        ({"spec": {"schedulingGates": [{"name": "wait"}]}}, None),
        (BOUND, Step.START),
        (BOUND | {"metadata": {"annotations": {"sandbox.trimtab/hold": "true"}}}, None),
        (BOUND | {"status": {"phase": "Failed"}}, None),
        (BOUND | {"metadata": {"deletionTimestamp": THEN, "deletionGracePeriodSeconds": 30}}, Step.REMOVE),
        (BOUND | {"metadata": {"deletionTimestamp": THEN, "deletionGracePeriodSeconds": 0}}, None),
    ],
)
def test_next_step(parts: Json, step: Step | None) -> None:
    assert rules.next_step(pod(parts), started=False) is step


@pytest.mark.parametrize(
    ("spec", "parts", "fits"),
    [
        ({}, {}, True),
        ({}, {"spec": {"unschedulable": True}}, False),
        ({}, {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}, False),
        ({"nodeSelector": {"a": "1"}}, {"metadata": {"labels": {"a": "1", "b": "2"}}}, True),
        ({"nodeSelector": {"a": "1"}}, {"metadata": {"labels": {"a": "2"}}}, False),
        ({}, SPOT, False),
        ({"tolerations": [{"key": "spot", "value": "no"}]}, SPOT, False),
        ({"tolerations": [{"key": "spot", "value": "yes"}]}, SPOT, True),
        ({"tolerations": [{"operator": "Exists"}]}, SPOT, True),
        ({"tolerations": [{"operator": "Exists", "effect": "NoExecute"}]}, SPOT, False),
    ],
)
def test_fits(spec: Json, parts: Json, fits: bool) -> None:
    assert rules.fits(pod({"spec": spec}), node(parts)) is fits


def test_nodes_take_turns_and_silent_ones_are_passed_over() -> None:
    pool = NodePool(["a", "cut", "deleted", "b"], "10.64.0.0/11")
    pool.registered = {name: node({}) for name in ("a", "cut", "b")}
    pool.cut.add("cut")
    assert [pool.choose(pod({})) for _ in range(3)] == ["a", "b", "a"]


def test_init_containers_end_and_sidecars_run() -> None:
    inits = [
        {"name": "init", "image": "host:5000/a"},
        {"name": "side", "image": "b:1", "restartPolicy": "Always"},
    ]
    status = rules.running_pod(pod({"spec": {"initContainers": inits}}), "", "", datetime.now(UTC))
    seen = [(*each["state"], each["imageID"].partition("@")[0]) for each in status["initContainerStatuses"]]
    assert seen == [("terminated", "host:5000/a"), ("running", "b")]


@pytest.mark.parametrize(
    ("flags", "seconds"),
    [((), 10), (("--node-monitor-grace-period=4s",), 1), (("--node-monitor-grace-period", "90s"), 10)],
)
def test_heartbeats_keep_within_the_grace_period(flags: tuple[str, ...], seconds: float) -> None:
    assert rules.heartbeat_seconds(flags) == seconds
