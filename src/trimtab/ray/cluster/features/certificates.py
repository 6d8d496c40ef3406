"""A cluster's chain of trust in cert-manager: its own authority, and a certificate for each node type.

Ray's nodes dial each other by address, so each certificate lists its pods' IPs and is issued anew
whenever they change.
"""

from collections.abc import Iterator

from trimtab.model.core import ReportedCondition
from trimtab.model.meta import Json, Part, Resource, View
from trimtab.model.pod import POD, Pod
from trimtab.planning.dependents import Dependent
from trimtab.planning.observed import Observed
from trimtab.ray import labels
from trimtab.ray.cluster.spec import Cluster

GROUP = "cert-manager.io"
LIFETIME_DAYS, RENEW_BEFORE_DAYS = 90, 15
NODE_TYPES = (labels.HEAD, labels.WORKER)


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


def chain(cluster: Cluster, observed: Observed) -> Iterator[Dependent]:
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
