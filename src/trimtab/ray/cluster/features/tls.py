"""Mutual TLS between Ray's processes: pods get their certificates, and wait until those name them.

Ray's nodes dial each other by address, so each certificate lists its pods' IPs and is issued anew
whenever they change.
"""

from collections.abc import Iterable, Iterator

import msgspec

from trimtab.model import POD, SECRET, Json, Part, Pod, Problem, Resource, View, clean, some
from trimtab.model.core import ReportedCondition
from trimtab.planning import Cause, Dependent, Observed, Reason, text_state
from trimtab.planning.dependents import find, watch
from trimtab.planning.plan import Patch
from trimtab.ray import labels
from trimtab.ray.api.options import AutoscalerOptions
from trimtab.ray.cluster.context import MAX_PODS_PER_PASS, ClusterContext
from trimtab.ray.cluster.draft import PodDraft, add_env, default_env, fixed_resources, from_field
from trimtab.ray.cluster.feature import Feature
from trimtab.ray.cluster.features import history
from trimtab.ray.cluster.spec import Cluster

GROUP = "cert-manager.io"
LIFETIME_DAYS, RENEW_BEFORE_DAYS = 90, 15
NODE_TYPES = (labels.HEAD, labels.WORKER)
VOLUME, FOLDER = "ray-tls", "/etc/ray/tls"
WAIT_CONTAINER = "wait-for-tls-ip-san"
ISSUED = text_state(
    "trimtab/certificate-issued", "Ray pods", "Makes the kubelet mount a new certificate now."
)
PATIENCE_SECONDS = 60

_ISSUED_FOR = f"{GROUP}/certificate-name"
_ENV = {
    "RAY_USE_TLS": "1",
    "RAY_TLS_SERVER_CERT": f"{FOLDER}/tls.crt",
    "RAY_TLS_SERVER_KEY": f"{FOLDER}/tls.key",
    "RAY_TLS_CA_CERT": f"{FOLDER}/ca.crt",
}
_WAIT_SCRIPT = f"""\
openssl version || exit
echo "Waiting for a certificate that names $POD_IP."
until openssl x509 -in {FOLDER}/tls.crt -noout -checkip "$POD_IP" | grep -q "does match"; do
  sleep 1
done
"""


class CertificateSpec(Part, frozen=True):
    secret_name: str = ""
    ip_addresses: frozenset[str] = frozenset()


class CertificateStatus(Part, frozen=True):
    conditions: tuple[ReportedCondition, ...] = ()
    revision: int = 0


class Certificate(View, frozen=True):
    spec: CertificateSpec = CertificateSpec()
    status: CertificateStatus = CertificateStatus()

    @property
    def readiness(self) -> ReportedCondition:
        unknown = ReportedCondition("Ready", "Unknown")
        return next((each for each in self.status.conditions if each.type == "Ready"), unknown)

    @property
    def current(self) -> bool:
        """Whether its Secret holds what its present spec asks for."""
        ready = self.readiness
        return ready.status == "True" and ready.observed_generation == self.metadata.generation

    @property
    def ever_issued(self) -> bool:
        return self.status.revision > 0 or self.readiness.status == "True"


ISSUER = Resource(f"{GROUP}/v1", "Issuer", "issuers", View)
CERTIFICATE = Resource(f"{GROUP}/v1", "Certificate", "certificates", Certificate)


def shape(pod: PodDraft) -> None:
    if not _enabled(pod.cluster):
        return
    # The collector speaks only HTTP to Ray, so it has no use for the key.
    containers = [each for each in pod.ray_clients if each.get("name") != history.CONTAINER]
    for container in containers:
        for name, value in _ENV.items():
            default_env(container, name, value)
    inits = pod.spec.setdefault("initContainers", [])
    if all(container.get("name") != WAIT_CONTAINER for container in inits):
        inits.insert(0, _wait_container(pod))
        containers.append(inits[0])
    secret = secret_name(pod.cluster, labels.HEAD if pod.is_head else labels.WORKER)
    for container in containers:
        pod.mount(container, VOLUME, FOLDER, {"secret": {"secretName": secret}}, readOnly=True)


def dependents(cluster: Cluster, observed: Observed) -> Iterator[Dependent]:
    """The chain of trust in cert-manager: the cluster's authority, and a certificate for each node type."""
    if not _enabled(cluster):
        return
    bootstrap, signer = f"ray-selfsigned-issuer-{cluster.name}", f"ray-ca-issuer-{cluster.name}"
    # With the UID in its name, a new cluster of the same name never inherits a deleted cluster's authority.
    key = f"{cluster.name}-ca-secret-{cluster.subject.uid[:8]}"
    yield _dependent(cluster, ISSUER, bootstrap, "selfsigned-issuer", {"selfSigned": {}})
    authority = _issuance(cluster, bootstrap, key, days=3650, renew_before=30) | {
        "isCA": True,
        "commonName": f"ray-ca-{cluster.name}",
        "privateKey": {"algorithm": "RSA", "size": 4096},
        "usages": ["cert sign", "crl sign"],
    }
    yield _dependent(cluster, CERTIFICATE, authority_name(cluster), "ca-certificate", authority)
    yield _dependent(cluster, ISSUER, signer, "ca-issuer", {"ca": {"secretName": key}})
    for node_type in NODE_TYPES:
        secret = secret_name(cluster, node_type)
        hosts = ["localhost", cluster.head_host] if node_type == labels.HEAD else ["localhost"]
        addresses = {"127.0.0.1", *(pod.status.pod_ip for pod in holders(observed, node_type))}
        leaf = _issuance(cluster, signer, secret, LIFETIME_DAYS, RENEW_BEFORE_DAYS) | {
            "dnsNames": sorted(hosts),
            "ipAddresses": sorted(addresses),
            "usages": ["digital signature", "key encipherment", "server auth", "client auth"],
        }
        name = leaf_name(cluster, node_type)
        yield _dependent(cluster, CERTIFICATE, name, f"{node_type}-certificate", leaf)


def follow_issuance(ctx: ClusterContext) -> None:
    cluster, observed = ctx.cluster, ctx.observed
    ctx.dependents += _adopt_secrets(observed)
    if not _enabled(cluster) or CERTIFICATE in observed.unavailable:
        return
    for node_type in NODE_TYPES:
        name = leaf_name(cluster, node_type)
        leaf = find(observed, CERTIFICATE, name)
        waiting = [pod for pod in holders(observed, node_type) if _is_waiting(pod)]
        # Only the first issue holds pods back. Later ones need the pods' addresses.
        if leaf is None or not leaf.ever_issued:
            ctx.pods_must_wait = True
            _report_wait(ctx, name, leaf, since=leaf.created_at if leaf else observed.now)
        elif leaf.current:
            ctx.dependents += _refresh_mounts(leaf, waiting)
        elif waiting:
            _report_wait(ctx, name, leaf, since=min(pod.created_at for pod in waiting))
    _report_expiry(ctx)


def problems(cluster: Cluster) -> Iterator[Problem]:
    if not _enabled(cluster):
        return
    for group in cluster.groups:
        ray = msgspec.to_builtins(group.ray)
        yield from _clashes(f"{group.path}.template.spec.containers[0]", ray["env"], ray["volumeMounts"])
    autoscaler = cluster.spec.autoscaler_options or AutoscalerOptions()
    yield from _clashes("spec.autoscalerOptions", autoscaler.env, autoscaler.volume_mounts)


def _clashes(path: str, env: Iterable[Json], mounts: Iterable[Json]) -> Iterator[Problem]:
    names = [variable.get("name") for variable in env]
    yield from (Problem(f"{path}.env", f"{name} is set by spec.tlsOptions") for name in _ENV if name in names)
    if any(mount.get("name") == VOLUME or mount.get("mountPath") == FOLDER for mount in mounts):
        yield Problem(f"{path}.volumeMounts", f"spec.tlsOptions mounts {VOLUME} at {FOLDER} itself")


def _enabled(cluster: Cluster) -> bool:
    return cluster.spec.tls_options is not None and cluster.spec.tls_options.enabled


def authority_name(cluster: Cluster) -> str:
    return f"ray-ca-certificate-{cluster.name}"


def leaf_name(cluster: Cluster, node_type: str) -> str:
    return f"ray-{node_type}-cert-{cluster.name}"


def secret_name(cluster: Cluster, node_type: str) -> str:
    return f"ray-{node_type}-secret-{cluster.name}"


def holders(observed: Observed, node_type: str) -> list[Pod]:
    """The pods that a node type's certificate must name."""
    live = (pod for pod in observed.owned(POD) if pod.status.pod_ip and not (pod.terminating or pod.ended))
    return [pod for pod in live if labels.node_type(pod) == node_type]


def _issuance(cluster: Cluster, issuer: str, secret: str, days: int, renew_before: int) -> Json:
    return {
        "issuerRef": {"group": GROUP, "kind": ISSUER.kind, "name": issuer},
        "secretName": secret,
        "secretTemplate": {"labels": {labels.CLUSTER: cluster.name}},  # Or our watch would not see it.
        "duration": f"{days * 24}h0m0s",
        "renewBefore": f"{renew_before * 24}h0m0s",
    }


def _dependent(cluster: Cluster, kind: Resource[View], name: str, component: str, spec: Json) -> Dependent:
    marks = {labels.CLUSTER: cluster.name, "app.kubernetes.io/component": component, **labels.APPLICATION}
    why = "spec.tlsOptions asks for it"
    return Dependent(kind, name, {"spec": spec}, why, marks, updatable=kind == CERTIFICATE)


def _wait_container(pod: PodDraft) -> Json:
    container = {
        "name": WAIT_CONTAINER,
        **pod.like_ray(),
        "command": ["sh", "-c"],
        "args": [_WAIT_SCRIPT],
        "resources": fixed_resources("50m", "64Mi"),
    }
    add_env(container, "POD_IP", from_field("status.podIP"))
    return container


def _is_waiting(pod: Pod) -> bool:
    statuses = pod.status.init_container_statuses
    return any(each.name == WAIT_CONTAINER and each.state.running for each in statuses)


def _report_wait(ctx: ClusterContext, name: str, leaf: Certificate | None, since: float) -> None:
    if ctx.cluster.spec.suspend:
        return
    authority = find(ctx.observed, CERTIFICATE, authority_name(ctx.cluster))
    if authority and not authority.ever_issued:
        name, leaf = authority.name, authority
    said = leaf.readiness.message if leaf and leaf.readiness.status == "False" else ""
    summary = f"Pods wait for cert-manager to issue Certificate {name}."
    if said:
        summary += f" It says: {clean(said, 300).rstrip('.')}."
    is_recent = ctx.now < since + PATIENCE_SECONDS
    if is_recent and leaf:
        ctx.wake(since + PATIENCE_SECONDS)
    advice = "" if is_recent else "Check that cert-manager runs, and describe that Certificate."
    ctx.causes.append(Cause(Reason.CERTIFICATE_NOT_ISSUED, summary, advice, transient=is_recent))


def _refresh_mounts(leaf: Certificate, waiting: Iterable[Pod]) -> Iterator[Patch]:
    """Annotates the waiting pods. A kubelet refreshes a Secret at once for that, else once a minute."""
    named = (pod for pod in waiting if pod.status.pod_ip in leaf.spec.ip_addresses)
    for pod in [pod for pod in named if ISSUED not in pod.metadata.annotations][:MAX_PODS_PER_PASS]:
        changes = {"metadata": {"annotations": {ISSUED: "true"}}}
        yield Patch(resource=POD, target=pod, changes=changes, retry_key=ISSUED, why="", blocking=False)


def _adopt_secrets(observed: Observed) -> Iterator[Patch]:
    """Makes each Certificate own its Secret, which cert-manager would otherwise leave behind."""
    issued = {(each.name, each.spec.secret_name): each for each in observed.owned(CERTIFICATE)}
    for secret in observed.related(SECRET):
        owner = issued.get((secret.metadata.annotations.get(_ISSUED_FOR, ""), secret.name))
        references = secret.metadata.owner_references
        if owner and not owner.terminating and all(each.uid != owner.uid for each in references):
            ours = CERTIFICATE.owner_reference(owner) | {"controller": False, "blockOwnerDeletion": False}
            changes = {"metadata": {"ownerReferences": [*msgspec.to_builtins(references), ours]}}
            why = "it should go when the cluster does"
            yield Patch(
                resource=SECRET, target=secret, changes=changes, if_unchanged=True, why=why, blocking=False
            )


def _report_expiry(ctx: ClusterContext) -> None:
    """Warns of old pods. Ray reads its certificate once, so a renewal does not reach a running pod."""
    days = LIFETIME_DAYS - RENEW_BEFORE_DAYS
    due = {pod.name: pod.created_at + days * 86400 for pod in ctx.inventory.pods if not pod.terminating}
    ctx.wake(min((moment for moment in due.values() if moment > ctx.now), default=None))
    if old := [name for name, moment in due.items() if moment <= ctx.now]:
        summary = (
            f"Pod {some(old)} is over {days} days old. The certificate that Ray read at its start "
            f"lasts {LIFETIME_DAYS}."
        )
        advice = "Delete those pods at a time that suits you."
        ctx.report("CertificateExpiring", Cause(Reason.RAY_DOES_NOT_RELOAD, summary, advice, pod=old[0]))


FEATURE = Feature(
    problems=problems,
    shape=shape,
    dependents=dependents,
    prepare=follow_issuance,
    watches=[watch(ISSUER, optional=True), watch(CERTIFICATE, optional=True)],
)
