"""The end of every history: status names what is wrong, the user mends it, and then all comes to rest."""

from tests.simulation.ending import make_room, settles
from tests.simulation.manifests import BAD_IMAGE
from tests.simulation.model.loop import now
from tests.simulation.model.storage import condition, is_ready, name_of, terminating
from tests.simulation.referee import BrokenPromise
from tests.simulation.services import steps
from tests.simulation.services.manifests import (
    ACTIVE,
    FAILING,
    PENDING,
    REFUSED,
    SLOW,
    declared_by,
    holder_of,
    image_in,
    verdict_of,
    wanted_image,
)
from tests.simulation.services.routing import endpoints_among, traffic
from tests.simulation.services.serve import IMPORT_ERROR, OBJECTION

RECOVERY = 600
"""Room for the longest outage, the longest delay of a write, and a rollback that then still has to run."""
RESTART_SECONDS = 25
_CHILDREN = ("rayclusters", "services", "gateways", "httproutes")


async def explains_then_rests(world):
    world.traps.clear()
    world.mishaps.clear()
    if _faults(world.service):
        await _explains_itself(world)
    await settles(world, shortfall, _do_the_users_part)
    await _restart_changes_nothing(world)


async def _explains_itself(world):
    """Status names a mistake in the spec, and still does once the progress deadline has passed.

    An outage may use up the deadline before the mistake can show. The user then tries again.
    """
    limit, deadline = now() + RECOVERY, world.setup.deadline
    while now() < limit:
        await world.wait_until(
            lambda: is_explained(world.service) or _timed_out(world.service), limit - now()
        )
        if deadline and is_explained(world.service):
            await world.wait_until(lambda: not holder_of(world.service, PENDING), 2 * deadline)
        if is_explained(world.service):
            return
        if _timed_out(world.service):
            steps.retry().take(world)
        await world.wait(5)
    raise BrokenPromise("explains itself", f"{verdict_of(world.service)} for {_faults(world.service)}")


def is_explained(service):
    verdict = verdict_of(service)
    if verdict.get("observedGeneration") != service["metadata"]["generation"]:
        return False
    words = _faults(service).get(verdict["reason"])
    return bool(words) and words in verdict["message"]


def _timed_out(service):
    return verdict_of(service).get("reason") == "ProgressDeadlineExceeded"


def shortfall(world):
    """How the world differs from the goal, or None."""
    service = world.service
    left = [name_of(each) for plural in _CHILDREN for each in world.storage.all(plural)]
    if service and terminating(service):
        return "the deletion has not finished"
    if service is None or service["spec"].get("suspend"):
        rests = service is None or condition(service, "Suspended").get("status") == "True"
        return None if rests and not left else f"it is not suspended, or {left} are left"
    name, clusters = holder_of(service, ACTIVE), world.storage.all("rayclusters")
    if [(name_of(each), image_in(each["spec"])) for each in clusters] != [(name, wanted_image(service))]:
        return f"it has {left}, and says {verdict_of(service)}"
    if traffic(world.storage) != {name: 100} or not endpoints_among(world.storage.all("pods"), name):
        return f"the traffic is {traffic(world.storage)}, or has nowhere to go"
    instance = world.serve_in(name)
    if not (instance and instance.all_run and instance.capacity in (None, 100)):
        return f"Ray has {instance}"
    if instance.versions != declared_by(service):
        return f"Ray runs {instance.versions}"
    told = is_ready(service) and verdict_of(service)["status"] == "True"
    return None if told else f"status says {service['status']['conditions']}"


def _faults(service):
    """The reason that stands for each mistake in the spec, and words that its message must have."""
    if service is None or terminating(service) or service["spec"].get("suspend"):
        return {}
    versions = declared_by(service)
    mistakes = [
        (versions is None, "InvalidServeConfig", "line"),
        (REFUSED in (versions or {}).values(), "ServeConfigRefused", OBJECTION),
        (FAILING in (versions or {}).values(), "DeployFailed", IMPORT_ERROR),
        (wanted_image(service).endswith(BAD_IMAGE), "ImagePullFailed", BAD_IMAGE),
    ]
    return {reason: words for is_made, reason, words in mistakes if is_made}


def _do_the_users_part(world):
    make_room(world)
    if (service := world.service) is None:
        return
    faults = _faults(service)
    if faults.pop("ImagePullFailed", None):
        steps.set_image("-mended").take(world)
    if faults or (world.setup.deadline and SLOW in (declared_by(service) or {}).values()):
        steps.set_config("mended").take(world)
    if "is given up" in verdict_of(service).get("message", ""):
        steps.retry().take(world)


async def _restart_changes_nothing(world):
    since, calls = now(), len(world.calls)
    for process in world.processes:
        world.restart(process, 0, gracefully=True)
    await world.wait(RESTART_SECONDS)
    sent = (each for process in world.processes for each in process.connection.exchanges)
    writes = [str(each) for each in sent if each.is_write and each.route.plural != "leases"]
    if writes or world.calls[calls:]:
        raise BrokenPromise("rests", f"the restart at {since:.0f} led to {writes or world.calls[calls:]}")
