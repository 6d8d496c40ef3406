"""The operator's ServiceAccount, and the Roles that give it what its families use."""

from collections.abc import Iterator, Sequence

from trimtab.install.family import Family
from trimtab.model import Json

NAME, DEFAULT_NAMESPACE = "trimtab", "trimtab-system"

_RBAC = "rbac.authorization.k8s.io"
_CLUSTER_WIDE = {"nodes", "leases", "clusteranalysistemplates"}
_PROXY = {"apiGroups": [""], "resources": ["pods/proxy"], "verbs": ["get", "create", "update"]}


def objects(
    families: Sequence[Family],
    namespace: str,
    watched: Sequence[str] = (),
    cluster_reads: bool = True,
    proxy: bool = False,
) -> Iterator[Json]:
    """Yields the account, roles and bindings. With `watched` namespaces, cluster-wide rights only read."""
    yield {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": NAME, "namespace": namespace}}
    for family in families:
        name = NAME if family is Family.RAY else f"{NAME}-{family}"
        yield from _grant(f"{name}-leader-election", _own_rules(family), namespace, within=namespace)
        # An install in another namespace must not take over this one's bindings.
        name += "" if namespace == DEFAULT_NAMESPACE else f"-{namespace}"
        wide = [rule for rule in family.rules if _CLUSTER_WIDE.issuperset(rule["resources"])]
        local = [rule for rule in family.rules if rule not in wide]
        local += [_PROXY] if proxy and family is Family.RAY else []
        for each in watched:
            yield from _grant(name, local, namespace, within=each)
        if rules := [*([] if watched else local), *(wide if cluster_reads else [])]:
            yield from _grant(name, rules, namespace)


def _own_rules(family: Family) -> list[Json]:
    """The rights that the operator needs in its own namespace."""
    leases = {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"]}
    rules = [
        leases | {"verbs": ["create"]},
        leases | {"resourceNames": [family.lease], "verbs": ["get", "patch"]},
    ]
    if family is Family.NUMAFLOW:
        rules.append({"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list", "watch"]})
    return rules


def _grant(name: str, rules: list[Json], namespace: str, within: str = "") -> Iterator[Json]:
    kind = "Role" if within else "ClusterRole"
    metadata = {"name": name} | ({"namespace": within} if within else {})
    yield {"apiVersion": f"{_RBAC}/v1", "kind": kind, "metadata": metadata, "rules": rules}
    yield {
        "apiVersion": f"{_RBAC}/v1",
        "kind": f"{kind}Binding",
        "metadata": metadata,
        "roleRef": {"apiGroup": _RBAC, "kind": kind, "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": NAME, "namespace": namespace}],
    }
