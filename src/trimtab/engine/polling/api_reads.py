"""Reads logs and events from the API server, for the poller and for `explain`."""

from trimtab.kube import Api, ApiRequest
from trimtab.model import EVENT, POD, Event, Key

LOG_LINES, LOG_BYTES = 200, 256 * 1024
EVENTS_KEPT = 20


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
