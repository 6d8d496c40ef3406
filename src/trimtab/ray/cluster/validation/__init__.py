"""Everything that can be wrong with a RayCluster, each problem with its field."""

import re
from collections.abc import Iterator
from contextlib import suppress

from trimtab.model import DNS_1035_LABEL, Custom, InvalidSpec, Problem
from trimtab.model.validation import LABEL_VALUE, check_labels, check_quantities
from trimtab.planning.mistakes import Mistake
from trimtab.ray import names
from trimtab.ray.cluster import updates
from trimtab.ray.cluster.annotations import ROLLING
from trimtab.ray.cluster.features import FEATURES
from trimtab.ray.cluster.spec import Cluster, Group, WorkerGroup
from trimtab.ray.settings import Settings

MAX_HOSTS_PER_REPLICA = 4096

_RESOURCE_FLAGS = ("num-cpus", "num-gpus", "memory", "resources")
_FLAG_NAME = re.compile(r"[A-Za-z][-\w]*", re.ASCII)


def read_valid(subject: Custom, settings: Settings) -> Cluster:
    """Parses and checks a RayCluster. Raises InvalidSpec."""
    cluster = Cluster.read(subject, settings)
    if found := list(_problems(cluster)):
        raise InvalidSpec(found)
    return cluster


def contradictions(subject: Custom) -> Iterator[Mistake]:
    """The settings that contradict the spec."""
    with suppress(InvalidSpec):
        if ROLLING.read(subject) and Cluster.read(subject, Settings()).asks_to_recreate:
            complaint = "cannot be Rolling while spec.upgradeStrategy.type is Recreate"
            yield Mistake(ROLLING.field, complaint, "workers are rolled, and the head stays", is_error=True)


def _problems(cluster: Cluster) -> Iterator[Problem]:
    if len(cluster.name) > names.MAX_CLUSTER_NAME:
        yield Problem("metadata.name", f"must be at most {names.MAX_CLUSTER_NAME} characters long")
    elif not DNS_1035_LABEL.fullmatch(cluster.name):
        yield Problem("metadata.name", "must start with a letter and hold only a-z, 0-9 and -")
    for group in cluster.groups:
        yield from _group_problems(group)
    seen = set()
    for group in cluster.workers:
        if group.name in seen:
            yield Problem(f"{group.path}.groupName", f"{group.name!r} is the name of an earlier group")
        seen.add(group.name)
        yield from _worker_problems(group)
    for feature in FEATURES:
        yield from feature.problems(cluster)
    yield from updates.problems(cluster)


def _group_problems(group: Group) -> Iterator[Problem]:
    spec, params = group.spec, f"{group.path}.rayStartParams"
    for flag in spec.ray_start_params:
        if not _FLAG_NAME.fullmatch(flag):
            yield Problem(params, f"{flag!r} is not a flag's name; write it like num-cpus, without dashes")
        elif flag == "labels":
            yield Problem(f"{params}.labels", f"use {group.path}.labels instead")
        elif flag in _RESOURCE_FLAGS and spec.resources:
            yield Problem(f"{params}.{flag}", f"cannot be set together with {group.path}.resources")
    yield from check_labels(spec.labels, f"{group.path}.labels")
    yield from check_quantities(spec.resources, f"{group.path}.resources")
    for index, container in enumerate(group.template.spec.containers):
        path = f"{group.path}.template.spec.containers[{index}].resources"
        yield from check_quantities(container.resources.limits, f"{path}.limits")
        yield from check_quantities(container.resources.requests, f"{path}.requests")


def _worker_problems(group: WorkerGroup) -> Iterator[Problem]:
    spec = group.spec
    if not group.name or not LABEL_VALUE.fullmatch(group.name) or "_" in group.name:
        rule = "must be 1 to 63 letters, digits, - or ., with a letter or digit at each end"
        yield Problem(f"{group.path}.groupName", f"{group.name!r} {rule}")
    if spec.min_replicas < 0:
        yield Problem(f"{group.path}.minReplicas", "must not be negative")
    if spec.max_replicas < spec.min_replicas:
        complaint = f"{spec.max_replicas} is less than minReplicas, {spec.min_replicas}"
        yield Problem(f"{group.path}.maxReplicas", complaint)
    if not 0 <= spec.num_of_hosts <= MAX_HOSTS_PER_REPLICA:
        yield Problem(f"{group.path}.numOfHosts", f"must be between 1 and {MAX_HOSTS_PER_REPLICA}")
