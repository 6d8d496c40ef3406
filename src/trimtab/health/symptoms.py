"""What a pod's status alone shows. This runs for every unready pod in every pass, so it builds no text."""

from enum import Enum, auto
from typing import NamedTuple

from trimtab.model import Container, ContainerStatus, Pod, parse_duration, seconds
from trimtab.planning import Annotation
from trimtab.planning.annotations import POD_TEMPLATE

INIT_TIME_LIMIT = Annotation(
    "trimtab/init-patience",
    parse_duration,
    120.0,
    POD_TEMPLATE,
    "How long an init container may run before it is reported as stuck. The default is `2m`.",
)
CREATION_PATIENCE_SECONDS = 5.0
PROBE_PATIENCE_SECONDS = 30.0
"""For a container that has no probe, and so should be ready as soon as it runs."""
SETTLE_SECONDS = 30.0
NEVER = float("inf")

_PULL_FAILURES = frozenset(
    {
        "ErrImagePull",
        "ImagePullBackOff",
        "ErrImageNeverPull",
        "InvalidImageName",
        "ImageInspectError",
        "RegistryUnavailable",
        "SignatureValidationFailed",
    }
)
_CREATION_FAILURES = frozenset({"CreateContainerConfigError", "CreateContainerError"})


class Sign(Enum):
    UNSCHEDULABLE = auto()
    PULL_FAILED = auto()
    MISCONFIGURED = auto()
    CRASHED = auto()
    UNREADY = auto()
    """A container runs and has not passed its probes."""
    INITIALISING = auto()
    CREATING = auto()
    """The pod has a node and no container yet. Only its events can say whether that is a fault."""
    GATED = auto()
    STARTING = auto()


class Symptom(NamedTuple):
    sign: Sign
    pod: Pod
    container: ContainerStatus | None = None
    suspect_at: float = NEVER
    """From this time on, its logs and events are read."""
    fault_at: float = NEVER
    """From this time on it is a fault, whatever those show."""


def symptoms_of(pod: Pod, now: float) -> list[Symptom]:
    """A pod's symptoms, in the order in which its containers start. An unready pod has at least one."""
    if not pod.spec.node_name:
        return [_unplaced(pod)]
    found = []
    for status in pod.status.init_container_statuses + pod.status.container_statuses:
        if status.ready:
            if status.restart_count and _unsettled(status, now):
                found.append(_fault(Sign.CRASHED, pod, status))
        elif symptom := _of_container(pod, status, now):
            found.append(symptom)
    return found or [_between_steps(pod)]


def spec_of(pod: Pod, name: str) -> Container:
    for container in pod.spec.containers + pod.spec.init_containers:
        if container.name == name:
            return container
    return Container(name)


def runs_once(pod: Pod, name: str) -> bool:
    """Whether this is an init container proper, and not a sidecar listed among them."""
    for container in pod.spec.init_containers:
        if container.name == name:
            return container.restart_policy != "Always"
    return False


def _fault(sign: Sign, pod: Pod, container: ContainerStatus | None = None) -> Symptom:
    return Symptom(sign, pod, container, 0, 0)


def _unplaced(pod: Pod) -> Symptom:
    if pod.spec.scheduling_gates:
        return Symptom(Sign.GATED, pod)
    scheduled = pod.condition("PodScheduled")
    if scheduled and scheduled.status == "False" and scheduled.reason == "Unschedulable":
        return _fault(Sign.UNSCHEDULABLE, pod)
    return Symptom(Sign.STARTING, pod)


def _unsettled(status: ContainerStatus, now: float) -> bool:
    """Whether it crashed a moment ago. With no probe, a container is ready even between two crashes."""
    run, crash = status.state.running, status.last_state.terminated
    return run is not None and crash is not None and now < seconds(run.started_at) + SETTLE_SECONDS


def _of_container(pod: Pod, status: ContainerStatus, now: float) -> Symptom | None:
    state = status.state
    if state.waiting:
        if state.waiting.reason in _PULL_FAILURES:
            return _fault(Sign.PULL_FAILED, pod, status)
        if state.waiting.reason in _CREATION_FAILURES:
            return _fault(Sign.MISCONFIGURED, pod, status)
        if state.waiting.reason in ("CrashLoopBackOff", "RunContainerError"):
            return _fault(Sign.CRASHED, pod, status)
        return None
    if state.terminated:
        done = state.terminated.exit_code == 0 and runs_once(pod, status.name)
        return None if done else _fault(Sign.CRASHED, pod, status)
    return _running(pod, status, seconds(state.running.started_at), now) if state.running else None


def _running(pod: Pod, status: ContainerStatus, started_at: float, now: float) -> Symptom:
    last = status.last_state.terminated
    if runs_once(pod, status.name):
        sign, due_at = Sign.INITIALISING, started_at + INIT_TIME_LIMIT.read(pod)
        crashed = last is not None and last.exit_code != 0
    else:
        sign, due_at = Sign.UNREADY, _ready_by(pod, status, started_at)
        crashed = last is not None
    if crashed and now < due_at:  # Running again proves nothing until it is ready.
        return _fault(Sign.CRASHED, pod, status)
    return Symptom(sign, pod, status, due_at, due_at)


def _ready_by(pod: Pod, status: ContainerStatus, started_at: float) -> float:
    """When the container should be ready. Probes fail in every start, so their own delays are allowed for."""
    readiness = pod.condition("ContainersReady")
    if readiness and seconds(readiness.last_transition_time) > started_at + 1:
        return 0  # It was ready in this run, so the kubelet has already counted the failures.
    spec = spec_of(pod, status.name)
    startup, ready = spec.startup_probe, spec.readiness_probe
    allowance = (startup.allowance if startup else 0) + (ready.allowance if ready else 0)
    return started_at + (allowance or PROBE_PATIENCE_SECONDS)


def _between_steps(pod: Pod) -> Symptom:
    sandbox = pod.condition("PodReadyToStartContainers")
    statuses = pod.status.init_container_statuses or pod.status.container_statuses
    # With no statuses the kubelet has not begun, and has sent no event either.
    if (sandbox and sandbox.status == "True") or not statuses or any(not s.state.waiting for s in statuses):
        return Symptom(Sign.STARTING, pod)
    scheduled = pod.condition("PodScheduled")
    placed_at = seconds(scheduled.last_transition_time) if scheduled else 0
    return Symptom(Sign.CREATING, pod, suspect_at=(placed_at or pod.created_at) + CREATION_PATIENCE_SECONDS)
