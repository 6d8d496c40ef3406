"""What keeps a container from starting at all: the scheduler, volumes, images and configuration.

Kubernetes' own messages carry counts, ids and retry times. Those are dropped, so that a cause reads
the same for as long as it lasts.
"""

import re
from collections.abc import Sequence

from trimtab.health.evidence import Inquiry, subject
from trimtab.health.symptoms import Symptom, spec_of
from trimtab.model.core import Event
from trimtab.model.pod import ContainerStatus, Pod
from trimtab.model.text import clean, some
from trimtab.planning.cause import Cause
from trimtab.planning.reasons import Reason

DETAIL_LIMIT = 300
EVENT_LIFETIME_SECONDS = 3600
MOUNT_RETRY_SECONDS = 150
"""The kubelet retries a mount at least this often, so an error that it has not repeated is over."""

_NAME = r"[\w.-]{1,253}"
_ABSENT = re.compile(rf'\b(secret|configmap|persistentvolumeclaim)s? "({_NAME})" not found', re.IGNORECASE)
_ABSENT_KEY = re.compile(rf"couldn't find key ({_NAME}) in (Secret|ConfigMap) {_NAME}/({_NAME})")
_ABSENT_ITEM = re.compile(
    rf'volume "({_NAME})" : (secret|configmap)? ?references non-existent \w+ key: ({_NAME})'
)
_KINDS = {
    "secret": ("MissingSecret", "Secret"),
    "configmap": ("MissingConfigMap", "ConfigMap"),
    "persistentvolumeclaim": ("MissingVolume", "PersistentVolumeClaim"),
}
_MULTI_ATTACH = re.compile(rf'Multi-Attach error for volume "({_NAME})"')
_PASSING = re.compile(r"failed to sync \w+ cache|Unable to attach or mount volumes")
"""The first is a hiccup of the kubelet's, and the second only echoes a more exact event."""
_VOLATILE = re.compile(r"\b[0-9a-f]{32,}\b|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b")
_COMBINED = "(combined from similar events): "
_CREATION_EVENTS = {
    "FailedAttachVolume": (
        "MountFailed",
        "cannot attach a volume",
        "Check the volume and its storage driver.",
    ),
    "FailedMount": ("MountFailed", "cannot mount a volume", "Check the volume and its storage driver."),
    "FailedMapVolume": ("MountFailed", "cannot map a volume", "Check the volume and its storage driver."),
    "FailedCreatePodSandBox": (
        "SandboxFailed",
        "cannot be set up on its node",
        "Check the node's network plugin and container runtime.",
    ),
}
_CREATION_REASONS = ("VolumeInUse", "MissingSecret", "MissingConfigMap", "MountFailed", "SandboxFailed")

_CHECK_IMAGE = "Check the image's name and tag, and the pod's imagePullSecrets."
_PULL_ERRORS = (
    ("InvalidImageName", "the name is not valid", "Correct the image's name."),
    ("ErrImageNeverPull", "it is not on the node", "Load it onto the node, or change imagePullPolicy."),
    ("no match for platform", "it is not built for the node's platform", "Use another image or node."),
    ("toomanyrequests|Too Many Requests", "the registry limits our rate", "Log in to it, or use a mirror."),
    ("no space left", "the node's disk is full", "Free or enlarge the node's disk."),
    ("(?i)unauthorized|denied|forbidden|authoriz|basic auth", "the registry denies access", _CHECK_IMAGE),
    ("(?i)not ?found|manifest unknown", "the registry does not have it", "Correct the image's name or tag."),
    ("x509|tls: ", "the registry's certificate is not trusted", "Give the nodes the registry's CA."),
    (
        "dial tcp|no such host|timeout|RegistryUnavailable",
        "the registry cannot be reached",
        "Check the registry's name, and the node's route to it.",
    ),
)


def gated(pod: Pod) -> Cause:
    gates = some([gate.name for gate in pod.spec.scheduling_gates])
    summary = f"{subject(pod)} is queued behind scheduling gate {gates}."
    return Cause(Reason.QUEUED, summary, "Wait, or ask the queue that set the gate why.")


def unschedulable(pod: Pod) -> Cause:
    scheduled = pod.condition("PodScheduled")
    message = clean(scheduled.message if scheduled else "", 2000)
    if missing := _missing(subject(pod), message):
        return missing
    # "0/5 nodes are available: 2 Insufficient cpu, 3 node(s) had untolerated taint. preemption: ..."
    verdict = re.sub(r"^0/\d+ nodes are (?:un)?available: ", "", message).split(". ")[0].rstrip(".")
    objections = "; ".join(sorted(set(re.split(r"(?:^|, )\d+ ", verdict)) - {""}))
    advice = "Add a node that fits, or change the pod's requests, selectors or tolerations."
    if "PersistentVolumeClaim" in objections:
        advice = "Check that the pod's PersistentVolumeClaims can be bound."
    detail = clean(objections, DETAIL_LIMIT) or "no node fits"
    return Cause(Reason.UNSCHEDULABLE, f"{subject(pod)} cannot be scheduled: {detail}.", advice)


def pull_failed(inquiry: Inquiry, pod: Pod, container: ContainerStatus) -> Cause:
    waiting, image = container.state.waiting, spec_of(pod, container.name).image
    # The image's own name must not be taken for the registry's answer.
    error = f"{waiting.reason} {waiting.message.replace(image, '')}" if waiting else ""
    opening = f"{subject(pod, container)} cannot pull image {clean(image, DETAIL_LIMIT)}"
    for pattern, detail, advice in _PULL_ERRORS:
        if re.search(pattern, error):
            return Cause(Reason.IMAGE_PULL_FAILED, f"{opening}: {detail}.", advice)
    # Between attempts, older kubelets say only that they are backing off.
    earlier = inquiry.earlier(pod)
    if earlier and earlier.summary.startswith(f"{opening}: "):
        return earlier
    return Cause(Reason.IMAGE_PULL_FAILED, f"{opening}.", _CHECK_IMAGE)


def misconfigured(pod: Pod, container: ContainerStatus) -> Cause:
    who, message = subject(pod, container), container.state.waiting.message if container.state.waiting else ""
    summary = f"{who} cannot be created: {_steady(message)}."
    return _missing(who, message) or Cause(Reason.CONTAINER_NOT_CREATED, summary, "Correct the pod template.")


def not_created(inquiry: Inquiry, symptom: Symptom) -> Cause | None:
    """None if the pod is merely slow, as it is while a large image is pulled."""
    pod = symptom.pod
    events = inquiry.events(pod, since=symptom.suspect_at)
    if cause := _from_events(pod, events or ()):
        return cause
    unknowable = events is None or inquiry.now - pod.created_at > EVENT_LIFETIME_SECONDS
    return inquiry.earlier(pod, _CREATION_REASONS) if unknowable else None


def _from_events(pod: Pod, events: Sequence[Event]) -> Cause | None:
    telling = [
        each for each in events if each.reason in _CREATION_EVENTS and not _PASSING.search(each.message)
    ]
    newest = max((event.last_seen for event in telling), default=0)
    causes = [_from_event(pod, event) for event in telling if event.last_seen >= newest - MOUNT_RETRY_SECONDS]
    # Not the newest: two errors that are both retried would take turns.
    return min(causes, key=lambda cause: (_CREATION_REASONS.index(cause.reason), cause.summary), default=None)


def _from_event(pod: Pod, event: Event) -> Cause:
    who = subject(pod)
    if match := _MULTI_ATTACH.search(event.message):
        return Cause(
            Reason.VOLUME_IN_USE,
            f"{who} waits for volume {match[1]}, which is still attached to another node.",
            "If that node is off for good, delete its Node or taint it node.kubernetes.io/out-of-service.",
        )
    missing = _missing(who, event.message)
    if missing and missing.reason in _CREATION_REASONS:
        return missing
    reason, trouble, advice = _CREATION_EVENTS[event.reason]
    return Cause(reason, f"{who} {trouble}: {_steady(event.message)}.", advice)


def _missing(who: str, message: str) -> Cause | None:
    if match := _ABSENT.search(message):
        reason, kind = _KINDS[match[1].lower()]
        advice = f"Create the {kind} in the pod's namespace, or correct its name."
        return Cause(reason, f"{who} needs {kind} {match[2]}, which does not exist.", advice)
    if match := _ABSENT_KEY.search(message):
        (reason, kind), key, holder = _KINDS[match[2].lower()], match[1], f"{match[2]} {match[3]}"
    elif match := _ABSENT_ITEM.search(message):
        reason, kind = _KINDS[match[2] or "secret"]
        key, holder = match[3], f"the {kind} of volume {match[1]}"
    else:
        return None
    return Cause(reason, f"{who} needs key {key}, which {holder} lacks.", "Add the key, or correct its name.")


def _steady(message: str) -> str:
    message = _VOLATILE.sub("…", message.removeprefix(_COMBINED))
    return clean(message, DETAIL_LIMIT).rstrip(".") or "no reason is given"
