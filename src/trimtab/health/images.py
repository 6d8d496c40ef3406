"""Notices that one tag stands for different images, as it does when a tag moves between two pulls."""

import re
from collections.abc import Iterable

from trimtab.model import Pod, clean, some
from trimtab.planning import Cause, Condition, Reason

IMAGE_DRIFT = "ImageDrift"

_FIXED_TAG = re.compile(r"\d+\.\d+\.\d+|\d{8}|[0-9a-f]{7,}")


def has_moving_tag(image: str) -> bool:
    """A digest, a three-part version, a date and a commit hash are taken to stay put."""
    return "@" not in image and not _FIXED_TAG.search(image.rpartition("/")[2].partition(":")[2])


def drift(pods: Iterable[Pod]) -> Condition | None:
    users: dict[str, dict[str, tuple[str, str]]] = {}
    for (image, image_id), user in _first_users(pods).items():
        # An id without a repository is a hash of something else, and cannot be compared with a digest.
        if "@" in image_id and "@" not in image:
            digests, digest = users.setdefault(image, {}), image_id.rpartition("@")[2]
            digests[digest] = min(user, digests.get(digest, user))
    drifted = [image for image, digests in users.items() if len(digests) > 1]
    if not drifted:
        return None
    image = min(drifted)
    uses = [
        f"{digest[:19]} in container {container} of pod {pod}"
        for digest, (pod, container) in sorted(users[image].items())
    ]
    cause = Cause(
        Reason.DIGESTS_DIFFER,
        f"Image {clean(image, 300)} resolves to different digests: {some(uses)}.",
        "Pin the image by digest or by a tag that never moves, then delete the pods that run the wrong one.",
    )
    return Condition.because(IMAGE_DRIFT, True, cause)


def _first_users(pods: Iterable[Pod]) -> dict[tuple[str, str], tuple[str, str]]:
    """For each image and image id, the pod and container that come first by name."""
    users: dict[tuple[str, str], tuple[str, str]] = {}
    for pod in pods:
        specs = pod.spec.containers + pod.spec.init_containers
        for status in pod.status.container_statuses + pod.status.init_container_statuses:
            for spec in specs:
                if spec.name == status.name:
                    key, user = (spec.image, status.image_id), (pod.metadata.name, spec.name)
                    if key not in users or user < users[key]:
                        users[key] = user
                    break
    return users
