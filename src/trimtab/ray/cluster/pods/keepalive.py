"""gRPC keepalives, by which a Ray process notices that a node it has called is dead.

With Ray's own values, a caller waits about six minutes for a task on a dead node, whatever the GCS knows.

A Ray server hangs up on a client that pings more often than the server itself would, and that fails the
tasks under way. So all of a cluster's pods must have one period: a new pod takes it from those that run.
"""

import json
import re
import shlex
from collections.abc import Iterator
from typing import Annotated

import msgspec
from msgspec import Meta

from trimtab.model import Json, Part, Pod
from trimtab.model.pod import is_gpu
from trimtab.planning import Annotation, json_state
from trimtab.ray.cluster.context import ClusterContext
from trimtab.ray.cluster.draft import PodDraft, default_env
from trimtab.ray.cluster.pods.command import ACCELERATORS
from trimtab.ray.cluster.pods.inventory import is_running
from trimtab.ray.cluster.pods.stamps import generation_of
from trimtab.ray.cluster.spec import Cluster, Group

PERIOD, TIMEOUT = "grpc_client_keepalive_time_ms", "grpc_client_keepalive_timeout_ms"
OLDEST_RAY, SERVE_PINGS_SINCE = (2, 6), (2, 56)

_SYSTEM_CONFIG = "system-config"
_HEALTH_CHECK = {
    "health_check_period_ms": 3_000,
    "health_check_timeout_ms": 10_000,
    "health_check_failure_threshold": 5,
}
"""Ray's defaults for how the GCS checks each node."""
_SERVE_GRPC_SWITCHES = (
    "RAY_SERVE_USE_GRPC_BY_DEFAULT",
    "RAY_SERVE_PROXY_USE_GRPC",
    "RAY_SERVE_THROUGHPUT_OPTIMIZED",
)
_NUMBER = re.compile(r"[0-9]{1,9}")

Milliseconds = Annotated[int, Meta(ge=0, lt=10**9)]


class Keepalive(Part, frozen=True):
    """A value of 0 leaves Ray's own."""

    period_ms: Milliseconds = 0
    timeout_ms: Milliseconds = 0


DEFAULT = Keepalive(15_000, 60_000)
"""The timeout outlasts TCP's resend at about 52 s, its last before the GCS gives a node up at 62 to 65 s.

A caller that gives up before the GCS asks the dead node for the cause, and waits a second timeout. That
takes a ping within about 2.5 s of the cut, so the period is as long as a recovery within 90 s allows.
"""
FAST = Keepalive(3_000, 10_000)
"""TCP resends a lost ping after about 6 s and again after 13 s, so this outlasts an outage of 6 s."""

KEEPALIVE: Annotation[Keepalive | None] = json_state(
    "trimtab/keepalive", Keepalive, None, "Ray pods", "The gRPC keepalive that the pod was started with."
)
_UNSTAMPED_FAULT_TOLERANT = Keepalive(10_000, 10_000)
"""What the first release gave to the pods of a fault-tolerant cluster."""


def wanted(cluster: Cluster) -> Keepalive:
    """The values for a cluster that has no pod yet."""
    ours = FAST if cluster.fast_failover else DEFAULT
    if periods := list(_own_values(cluster, PERIOD)):
        return Keepalive(max(map(_number, periods)), ours.timeout_ms)
    # A head does not start with an option that its version lacks.
    is_too_old = (cluster.ray_version or OLDEST_RAY) < OLDEST_RAY
    is_patient = not cluster.fast_failover and _waits_longer_for_nodes(cluster)
    keeps_rays = is_too_old or is_patient or may_serve_over_grpc(cluster)
    return Keepalive(0 if keeps_rays else ours.period_ms, ours.timeout_ms)


def may_serve_over_grpc(cluster: Cluster) -> bool:
    """Whether Serve may call its replicas by Python's gRPC, as Serve LLM always does.

    Those calls take Ray's period, but their server allows one ping in five minutes, whatever Ray's is. So
    our pings would fail a request that is quiet for a minute or two.
    """
    if (cluster.ray_version or SERVE_PINGS_SINCE) < SERVE_PINGS_SINCE:
        return False
    containers = [group.ray for group in cluster.groups]
    switches = filter(None, (each.variable(name) for each in containers for name in _SERVE_GRPC_SWITCHES))
    if any(each.value != "0" for each in switches) or any("llm" in each.image for each in containers):
        return True
    # We cannot see what an application imports, and an LLM is served from accelerators.
    return cluster.origin == "RayService" and any(map(_has_accelerator, cluster.groups))


def for_new_pods(ctx: ClusterContext) -> Keepalive:
    cluster = ctx.cluster
    if ctx.head is not None:
        return of_pod(ctx.head, cluster)
    fresh = wanted(cluster)
    # Without fault tolerance, only workers that have not started Ray yet join a new head.
    joining = (pod for pod in ctx.inventory.all_workers if ctx.inventory.is_alive(pod))
    staying = (pod for pod in joining if cluster.fault_tolerant or not is_running(pod))
    periods = {of_pod(pod, cluster).period_ms for pod in staying}
    if 0 in periods and not cluster.fault_tolerant and not cluster.has_own_command(cluster.head):
        periods.remove(0)  # They set no period themselves, and will be given the head's.
    return Keepalive(0 if 0 in periods else max(periods, default=fresh.period_ms), fresh.timeout_ms)


def of_pod(pod: Pod, cluster: Cluster) -> Keepalive:
    if (stamp := KEEPALIVE.read(pod)) is not None:
        return stamp
    made_by_us = generation_of(pod) is not None
    return _UNSTAMPED_FAULT_TOLERANT if made_by_us and cluster.fault_tolerant else Keepalive()


def shape(pod: PodDraft, keepalive: Keepalive) -> None:
    values = {PERIOD: keepalive.period_ms, TIMEOUT: keepalive.timeout_ms} if keepalive.period_ms else {}
    passed_on = _add_to_system_config(pod, values) if pod.is_head else {}
    # The dashboard reads only variables. With ours, its pings would cut `ray logs --follow` off.
    for name in (name for name in values if name not in passed_on):
        default_env(pod.ray, f"RAY_{name}", str(values[name]))
    if pod.is_head and PERIOD not in passed_on and (own := pod.group.ray.variable(f"RAY_{PERIOD}")):
        keepalive = Keepalive(_number(own.value), keepalive.timeout_ms)
    pod.annotations[KEEPALIVE.key] = msgspec.json.encode(keepalive).decode()


def _add_to_system_config(head: PodDraft, values: dict[str, int]) -> dict[str, int]:
    """Has the head pass values to every process that joins, such as KubeRay's worker. Returns which."""
    cluster, own = head.cluster, _system_config(head.cluster)
    # A user's command may run our `ray start` from a variable, and the shell would then keep the quotes.
    if not values or own is None or cluster.has_own_command(cluster.head):
        return {}
    # The system config overrides every pod's variables, so it leaves out those that the user has set.
    ours = {name: value for name, value in values.items() if not any(_own_values(cluster, name))}
    if values[PERIOD] != wanted(cluster).period_ms:
        ours[PERIOD] = values[PERIOD]  # The workers that stay have this one, so an edit has to wait.
    if ours:
        head.params[_SYSTEM_CONFIG] = shlex.quote(json.dumps(own | ours, separators=(",", ":")))
    return ours


def _waits_longer_for_nodes(cluster: Cluster) -> bool:
    """Whether the user may have made the GCS more patient than our pings would be."""
    return any(
        not 0 < _number(value) <= default
        for name, default in _HEALTH_CHECK.items()
        for value in _own_values(cluster, name)
    )


def _own_values(cluster: Cluster, name: str) -> Iterator[str]:
    """Each value that the user gives to one of Ray's settings, with "?" for one that we cannot read."""
    variable = f"RAY_{name}"
    defaults = cluster.settings.pod_defaults.default_container_envs
    yield from (str(each.get("value") or "?") for each in defaults if each.get("name") == variable)
    for group in cluster.groups:
        if own := group.ray.variable(variable):
            yield own.value or "?"
        if any(name in word for word in (*group.ray.command, *group.ray.args)):
            yield "?"
    if name in cluster.head.spec.ray_start_params.get(_SYSTEM_CONFIG, ""):
        yield str((_system_config(cluster) or {}).get(name, "?"))


def _system_config(cluster: Cluster) -> Json | None:
    """The user's own flag. None if only the shell can tell what it holds."""
    written = cluster.head.spec.ray_start_params.get(_SYSTEM_CONFIG, "{}")
    try:
        (text,) = shlex.split(written)
        config = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return config if isinstance(config, dict) and not {"$", "`"} & set(written) else None


def _has_accelerator(group: Group) -> bool:
    names = (*group.ray.resources.limits, *group.spec.resources)
    return any(is_gpu(name) or name in ACCELERATORS or name in ACCELERATORS.values() for name in names)


def _number(text: str) -> int:
    return int(text) if _NUMBER.fullmatch(text) else 0
