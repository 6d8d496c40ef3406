"""A RayCluster that is written inside another kind's spec: making it, and reading how it fares."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec

from trimtab.health.loss import NODE_LOSS_GRACE
from trimtab.model.core import SERVICE, Custom
from trimtab.model.meta import Json, Resource, View
from trimtab.model.pod import POD, Pod
from trimtab.model.validation import DNS_1035_LABEL, InvalidSpec, Problem
from trimtab.planning import conditions, dependents
from trimtab.planning.cause import Cause
from trimtab.planning.dependents import Dependent
from trimtab.planning.observed import Observed
from trimtab.planning.plan import Change, Delete, Patch, merge_patch
from trimtab.planning.reasons import Reason
from trimtab.planning.requests import HttpGet, HttpSend, PodId, Token
from trimtab.planning.status import READY
from trimtab.ray import labels, names
from trimtab.ray.api.cluster import RAY_CLUSTER
from trimtab.ray.cluster import access, annotations, takeover
from trimtab.ray.cluster.features import services
from trimtab.ray.cluster.spec import DASHBOARD_PORT, Cluster
from trimtab.ray.cluster.validation import read_valid
from trimtab.ray.settings import Settings

MAX_PARENT_NAME = 47

_HANDED_DOWN = (
    takeover.CONSENT.key,
    NODE_LOSS_GRACE.key,
    *(
        each.key
        for each in (annotations.DRAIN_TIMEOUT, annotations.DISRUPTION_BUDGET, annotations.PROTECT_HEAD)
    ),
)
"""Our annotations that are settings for a cluster. The others are orders to the parent, or its state."""
_PROGRESS = ("PodsStarting", "Queued", "HeadStopping", "Suspending")


def settings_on(parent: View) -> dict[str, str]:
    return {key: text for key, text in parent.metadata.annotations.items() if key in _HANDED_DOWN}


def origin_labels(kind: Resource[Custom], parent: View) -> dict[str, str]:
    return {labels.ORIGIN_NAME: parent.name, labels.ORIGIN_KIND: kind.kind}


def manifest(kind: Resource[Custom], parent: Custom, name: str, spec: Json) -> Json:
    metadata = {
        "name": name,
        "namespace": parent.metadata.namespace,
        "labels": parent.metadata.labels | origin_labels(kind, parent),
        "annotations": dependents.inherited_annotations(parent) | settings_on(parent),
        "ownerReferences": [kind.owner_reference(parent)],
    }
    return {
        "apiVersion": RAY_CLUSTER.api_version,
        "kind": RAY_CLUSTER.kind,
        "metadata": metadata,
        "spec": spec,
    }


def preview(body: Json, settings: Settings) -> Cluster:
    """A manifest, as the cluster's own planner will read it."""
    return Cluster.read(msgspec.json.decode(msgspec.json.encode(body), type=Custom), settings)


def problems(
    kind: Resource[Custom], parent: Custom, spec: Json, path: str, settings: Settings
) -> list[Problem]:
    """What the cluster's planner would object to, with the fields named as they stand in the parent."""
    try:
        cluster = read_valid(preview(manifest(kind, parent, "cluster", spec), settings).subject, settings)
    except InvalidSpec as error:
        return [each.moved_to(path) for each in error.problems]
    if cluster.spec.auth_options and cluster.spec.auth_options.enable_k8s_token_auth:
        complaint = f"is not supported in a {kind.kind}, because the operator would have no token to show"
        return [Problem(f"{path}.authOptions.enableK8sTokenAuth", complaint)]
    return []


def name_problems(parent: View, limit: int = MAX_PARENT_NAME) -> list[Problem]:
    if len(parent.name) > limit:
        return [Problem("metadata.name", f"must be at most {limit} characters long")]
    if not DNS_1035_LABEL.fullmatch(parent.name):
        return [Problem("metadata.name", "must start with a letter and hold only a-z, 0-9 and -")]
    return []


def stable_head_service(kind: Resource[Custom], parent: View, cluster: Cluster) -> Dependent:
    """The head's Service once more, under the parent's name, which outlasts any one cluster."""
    identity = {labels.NODE_TYPE: labels.HEAD, labels.IDENTIFIER: names.label_value(f"{parent.name}-head")}
    return replace(
        services.head_service(cluster),
        name=f"{parent.name}-head-svc",
        why="clients find the current head through it",
        labels=origin_labels(kind, parent) | identity,
        updatable=True,
        needed_by_pods=False,
        kept_as_found=not takeover.has_consent(parent),
    )


def converge_services(
    observed: Observed, kind: Resource[Custom], wanted: Sequence[Dependent]
) -> Iterator[Change]:
    """For Services that pass from one cluster to the next. Nothing else in an update may hold that up."""
    for each in wanted:
        existing, spec = dependents.find(observed, SERVICE, each.name), each.content["spec"]
        if existing is None:
            yield from dependents.converge(observed, kind, [each])
        elif existing.spec.selector != spec["selector"]:
            changes = {"spec": {"selector": merge_patch(existing.spec.selector, spec["selector"])}}
            why = f"it now leads to RayCluster {spec['selector'][labels.CLUSTER]}"
            yield Patch(
                resource=SERVICE, target=existing, changes=changes, if_unchanged=True, noun="Service", why=why
            )
        elif takeover.needs_recreating(existing, each) and not dependents.is_as_found(each, existing):
            why = "no update can make it headless, or undo that"
            yield Delete(resource=SERVICE, target=existing, noun="Service", why=why, blocking=False)
        else:
            yield from dependents.converge(observed, kind, [each])


@dataclass(frozen=True)
class ClusterView:
    """A cluster that exists, as the kind that runs something on it sees it."""

    view: Custom
    observed: Observed
    settings: Settings

    @classmethod
    def named(
        cls, name: str, observed: Observed, settings: Settings, *, owned: bool = True
    ) -> "ClusterView | None":
        found = observed.owned(RAY_CLUSTER) if owned else observed.related(RAY_CLUSTER)
        return next((cls(view, observed, settings) for view in found if view.name == name), None)

    @property
    def name(self) -> str:
        return self.view.name

    @cached_property
    def status(self) -> Json:
        return self.view.stored_status()

    @cached_property
    def cluster(self) -> Cluster | None:
        """None if the spec cannot be read, which its status then says."""
        try:
            return Cluster.read(self.view, self.settings)
        except InvalidSpec:
            return None

    @cached_property
    def pods(self) -> list[Pod]:
        return [pod for pod in self.observed.related(POD) if pod.is_owned_by(self.view)]

    @cached_property
    def head(self) -> Pod | None:
        """The head in use, by the word of the cluster's own planner."""
        name = (self.status.get("head") or {}).get("podName")
        return next((pod for pod in self.pods if pod.name == name and is_in_office(pod)), None)

    @cached_property
    def trouble(self) -> Cause | None:
        """Why it is not ready."""
        ready = conditions.find(self.status, READY)
        if ready is None:
            return Cause(Reason.PODS_STARTING, f"RayCluster {self.name} is being made.")
        if ready["status"] == "True":
            return None
        cause = conditions.cause_in(ready)
        summary = f"RayCluster {self.name}: {cause.summary}"
        return replace(cause, summary=summary, transient=cause.reason in _PROGRESS)

    @property
    def fault(self) -> Cause | None:
        """Its trouble, unless that is ordinary progress."""
        return self.trouble if self.trouble and not self.trouble.transient else None

    @cached_property
    def dashboard(self) -> "Dashboard | None":
        if self.cluster is None or self.head is None or not self.head.status.pod_ip:
            return None
        return Dashboard(self.cluster, self.head)


@dataclass(frozen=True, slots=True)
class Dashboard:
    """Builds the asks for one head's dashboard."""

    cluster: Cluster
    head: Pod

    def get(self, path: str, digest: Callable[[bytes], object], every: float) -> HttpGet:
        return HttpGet(PodId.of(self.head), self._port, path, digest, self._token, every=every)

    def send(self, method: str, path: str, body: bytes, why: str) -> HttpSend:
        return HttpSend(PodId.of(self.head), self._port, path, body, why, method, self._token)

    @property
    def _port(self) -> int:
        return dashboard_port(self.cluster)

    @property
    def _token(self) -> Token | None:
        return access.token_location(self.cluster)


def dashboard_port(cluster: Cluster) -> int:
    return cluster.head.port("dashboard-port", services.head_ports(cluster).get("dashboard", DASHBOARD_PORT))


def is_in_office(head: Pod) -> bool:
    return head.metadata.labels.get(labels.NODE_TYPE) == labels.HEAD and not (head.terminating or head.ended)
