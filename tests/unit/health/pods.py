"""Pods as a kubelet reports them, and a stand-in for the engine's passes over them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import msgspec

from trimtab.health.diagnosis import Diagnosis
from trimtab.model.core import Custom, Event
from trimtab.model.meta import Json, Meta, timestamp
from trimtab.model.pod import Pod
from trimtab.planning.observed import Observed
from trimtab.planning.reasons import Reason
from trimtab.planning.requests import Outcome, ReadEvents, ReadLog, Request, Result
from trimtab.planning.status import READY, Condition, Status, build, encode

NOW = 1_800_000_000.0
IMAGE = "rayproject/ray:2.61.0"
PROBE = {"initialDelaySeconds": 10, "periodSeconds": 5, "failureThreshold": 10}
TRACEBACK = 'Traceback (most recent call last):\n  File "x.py", line 1\n    go()\n'


def ago(seconds: float) -> str:
    return timestamp(NOW - seconds)


def waiting(reason: str, message: str = "") -> Json:
    return {"waiting": {"reason": reason, "message": message}}


def running(age: float) -> Json:
    return {"running": {"startedAt": ago(age)}}


def exited(code: int, reason: str = "Error", message: str = "") -> Json:
    return {"terminated": {"exitCode": code, "reason": reason, "message": message, "startedAt": ago(60)}}


def container(state: Json, last: Json | None = None, name: str = "ray", **status: object) -> Json:
    return {"name": name, "state": state, "lastState": last or {}, "restartCount": int(bool(last)), **status}


def looping(last: Json, name: str = "ray", restarts: int = 1) -> Json:
    backoff = waiting("CrashLoopBackOff", f"back-off {10 * restarts}s restarting failed container")
    return container(backoff, last, name, restartCount=restarts)


def condition(type: str, holds: bool, age: float, **rest: str) -> Json:
    return {"type": type, "status": str(holds), "lastTransitionTime": ago(age), **rest}


def pod(
    *containers: Json,
    name: str = "head",
    init: Sequence[Json] = (),
    sidecars: Sequence[Json] = (),
    age: float = 300,
    image: str = IMAGE,
    ready: bool = False,
    conditions: Sequence[Json] = (),
    meta: Json | None = None,
    spec: Json | None = None,
    status: Json | None = None,
) -> Pod:
    containers = containers or (container(waiting("PodInitializing" if init else "ContainerCreating")),)
    body = {
        "metadata": {"name": name, "namespace": "ns", "uid": f"uid-{name}", "creationTimestamp": ago(age)}
        | (meta or {}),
        "spec": {
            "nodeName": "node-1",
            "containers": [{"name": c["name"], "image": image, "readinessProbe": PROBE} for c in containers],
            "initContainers": [
                {"name": c["name"], "image": image, "restartPolicy": "Always"} for c in sidecars
            ]
            + [{"name": c["name"], "image": image} for c in init],
        }
        | (spec or {}),
        "status": {
            "phase": "Running",
            "conditions": [
                *conditions,
                condition("Ready", ready, age),
                condition("ContainersReady", ready, age),
            ],
            "containerStatuses": containers,
            "initContainerStatuses": [*sidecars, *init],
        }
        | (status or {}),
    }
    return msgspec.convert(body, Pod)


def healthy(name: str = "head", age: float = 300, image: str = IMAGE, image_id: str = "") -> Pod:
    return pod(
        container(running(age), ready=True, imageID=image_id), name=name, age=age, image=image, ready=True
    )


def unschedulable(message: str, name: str = "head") -> Pod:
    refusal = condition("PodScheduled", False, 1, reason="Unschedulable", message=message)
    return pod(name=name, spec={"nodeName": ""}, conditions=[refusal])


def event(reason: str, message: str, age: float = 1, about: str = "ray") -> Event:
    body = {"metadata": {"name": "e"}, "reason": reason, "message": message, "lastTimestamp": ago(age)}
    return msgspec.convert(body | {"involvedObject": {"fieldPath": f"spec.containers{{{about}}}"}}, Event)


KEY_ERROR = TRACEBACK + "KeyError: 'hunter2'\n"
OS_ERROR = TRACEBACK + "OSError: hunter2\n"
OOM = exited(137, "OOMKilled")
NO_SECRET = event("FailedMount", 'MountVolume.SetUp failed for volume "v" : secret "tls" not found')
NO_MAP = event("FailedMount", 'MountVolume.SetUp failed for volume "v" : configmap "conf" not found')
NOT_FOUND = 'rpc error: code = NotFound desc = failed to pull and unpack image "x": not found'


@dataclass
class Passes:
    """Answers each request and stores each cause as the engine would, until nothing changes."""

    logs: Mapping[tuple[str, bool], str] = field(default_factory=dict)
    """By container, and by whether it is the previous log. Any other is refused."""
    events: Sequence[Event] = ()
    now: float = NOW
    keeps_causes = True
    """False stands for a CRD that drops `status.causes`, and for what release 0.1 stored."""
    written: list[str] = field(default_factory=list)
    _status: Json = field(default_factory=dict)
    _answers: dict[Request, Result] = field(default_factory=dict)

    def settle(self, judge: Callable[[Observed], Diagnosis]) -> Diagnosis:
        for _ in range(5):
            subject = Custom(Meta("c", "ns", "uid-c"), status=msgspec.Raw(msgspec.json.encode(self._status)))
            diagnosis, before = judge(Observed(subject, self.now, results=self._answers)), self._state()
            self._store(diagnosis)
            self._answers = {ask: self._answer(ask) for ask in diagnosis.requests}
            if self._state() == before:
                return diagnosis
        raise AssertionError(f"never came to rest: {self.written}")

    def restart_operator(self) -> None:
        self._answers = {}

    def _state(self) -> object:
        return self._status, self._answers

    def _store(self, diagnosis: Diagnosis) -> None:
        cause = diagnosis.cause
        ready = Condition.because(READY, False, cause) if cause else Condition(READY, True, Reason.RUNNING)
        subject = Custom(Meta("c"))
        status = encode(subject, build(Observed(subject, 0), Status(), [ready]))
        if not self.keeps_causes:
            status.pop("causes", None)
        if cause and status != self._status:
            self.written.append(cause.message)
        self._status = status

    def _answer(self, ask: Request) -> Result:
        if isinstance(ask, ReadEvents):
            return Result(Outcome.ANSWERED, self.now, tuple(self.events))
        assert isinstance(ask, ReadLog)
        log = self.logs.get((ask.container, ask.previous))
        if log is None:
            return Result(Outcome.FAILED, self.now, error="no such log")
        return Result(Outcome.ANSWERED, self.now, ask.parse(log))
