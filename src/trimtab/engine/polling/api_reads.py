"""Asks the API server for logs, events, node Leases and dry runs, for the poller and for `explain`."""

import re

from trimtab.kube import Api, ApiError, ApiRequest, decode
from trimtab.kube.lease import LEASE, Lease
from trimtab.model import EVENT, POD, Event, Key, Part
from trimtab.model.meta import moment

LOG_LINES, LOG_BYTES = 200, 256 * 1024
EVENTS_KEPT = 20
NODE_LEASES = "kube-node-lease"
RENEWALS_PER_LEASE, RENEWAL_SLACK = 4, 1.2
"""A kubelet renews after a quarter of its Lease's duration, plus 4% of jitter and the request's time."""

# Webhooks and admission policies use the codes 400 and 422 too, but their messages begin otherwise.
_INVALID_POD = re.compile(
    r'Pod (?:"[^"]*" is invalid|in version "v1" cannot be handled as a Pod): (.+)', re.S
)


class _Leases(Part, frozen=True):
    items: tuple[Lease, ...] | None = None


async def read_log(
    api: Api, pod: Key, container: str, previous: bool, lines: int = LOG_LINES, limit: int = LOG_BYTES
) -> str:
    """The end of a container's log. `limit` is in bytes."""
    query = {"container": container, "previous": str(previous).lower()}
    query |= {"tailLines": str(lines), "limitBytes": str(limit)}
    return (await api.send(ApiRequest("GET", POD.path(*pod, "log"), query))).decode(errors="replace")


async def read_warnings(api: Api, namespace: str, uid: str) -> tuple[Event, ...]:
    """The latest Warning events about an object, oldest first."""
    events = await api.list(EVENT, namespace, {"fieldSelector": f"involvedObject.uid={uid},type=Warning"})
    return tuple(sorted(events, key=lambda event: event.last_seen)[-EVENTS_KEPT:])


async def read_node_leases(api: Api, limit: int) -> dict[str, float]:
    """When each node's next renewal is overdue. It is one request, so that all are read at one moment."""
    query = {"limit": str(limit)} if limit else {}
    leases = decode(await api.send(ApiRequest("GET", LEASE.path(NODE_LEASES), query)), _Leases).items or ()
    return {
        lease.name: renewed_at + duration / RENEWALS_PER_LEASE * RENEWAL_SLACK
        for lease in leases
        if (renewed_at := moment(lease.spec.renew_time)) and (duration := lease.spec.lease_duration_seconds)
    }


async def dry_run_pod(api: Api, namespace: str, body: bytes) -> str:
    """Why the API server calls the pod invalid. Empty if it does not."""
    query = {"dryRun": "All", "fieldValidation": "Strict"}
    try:
        await api.send(ApiRequest("POST", POD.path(namespace), query, body))
    except ApiError as error:
        if invalid := _INVALID_POD.match(error.message):
            return invalid[1]
        # The quota is checked last, so the pod has passed everything else.
        if "is forbidden: exceeded quota" not in error.message:
            raise
    return ""
