"""Token authentication: who needs a token, where it is kept, and how it reaches the pods."""

from base64 import b64encode
from collections.abc import Iterator

from trimtab.model.asks import PlainToken, SecretKey, Token
from trimtab.model.companions import Companion
from trimtab.model.core import SECRET
from trimtab.model.digest import digest
from trimtab.model.meta import Json
from trimtab.model.observed import Observed, Watch
from trimtab.model.validation import Problem
from trimtab.ray import labels, names, version
from trimtab.ray.api.options import AuthOptions
from trimtab.ray.cluster.draft import PodDraft, default_env
from trimtab.ray.cluster.feature import Feature
from trimtab.ray.cluster.spec import Cluster

TOKEN_KEY = "auth_token"
SUPPORTED_SINCE, KUBERNETES_TOKENS_SINCE, ON_BY_DEFAULT_SINCE = (2, 52), (2, 55), (2, 61)

_MODE, _TOKEN = "RAY_AUTH_MODE", "RAY_AUTH_TOKEN"
_PROJECTED_TOKEN = {"projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}


def token_location(cluster: Cluster) -> Token | None:
    """Where the token that the head accepts is kept, if that is in a Secret or in the spec."""
    if own := cluster.head.ray.variable(_TOKEN):
        source = own.value_from and own.value_from.secret_key_ref
        return SecretKey(source.name, source.key) if source else PlainToken(own.value) if own.value else None
    return _our_token(cluster) if _supplies_token(cluster) else None


def shape(pod: PodDraft) -> None:
    for container in pod.ray_clients:
        _equip(container, pod.cluster)
        if _options(pod.cluster).enable_k8s_token_auth:
            default_env(container, "RAY_ENABLE_K8S_TOKEN_AUTH", "true")
            path = "/var/run/secrets/ray.io/serviceaccount"
            pod.mount(container, "ray-token", path, _PROJECTED_TOKEN, readOnly=True)


def equip_outsider(container: Json, cluster: Cluster) -> None:
    """Gives a client that is not made from the cluster's templates the head's credentials."""
    ray = cluster.head.spec.template["spec"]["containers"][0]
    for variable in reversed(ray.get("env", ())):
        if variable["name"] in (_MODE, _TOKEN):
            default_env(container, variable["name"], variable.get("valueFrom") or variable.get("value", ""))
    if _yields_to_env_from(cluster):
        container["envFrom"] = [*ray["envFrom"], *container.get("envFrom", ())]
    _equip(container, cluster)


def generated_secret(cluster: Cluster) -> str:
    """The name of the Secret that we make for the cluster. Empty if we make none."""
    options = _options(cluster)
    prepared = cluster.spec.auth_options is not None and options.mode is None
    wanted = (_supplies_token(cluster) or prepared) and not options.secret_name
    return _our_token(cluster).name if wanted else ""


def _equip(container: Json, cluster: Cluster) -> None:
    if mode := _mode(cluster):
        default_env(container, _MODE, mode)
    if _yields_to_env_from(cluster):
        # Of several sources the last wins, so a token or a mode of the user's own overrides ours.
        container["envFrom"] = [
            {"secretRef": {"name": _our_token(cluster).name}},
            *container.get("envFrom", ()),
        ]
    elif _supplies_token(cluster):
        default_env(container, _TOKEN, {"secretKeyRef": _our_token(cluster)._asdict()})


def companions(cluster: Cluster, observed: Observed) -> Iterator[Companion]:
    if name := generated_secret(cluster):
        token = b64encode(digest(f"{observed.seed:x}", "token")).decode()
        keys = (
            [TOKEN_KEY]
            if cluster.spec.auth_options and not _yields_to_env_from(cluster)
            else [TOKEN_KEY, _TOKEN]
        )
        content = {"stringData": dict.fromkeys(keys, token)}
        why = "it holds the token that Ray's clients must present"
        yield Companion(SECRET, name, content, why, labels={labels.CLUSTER: cluster.name})


def problems(cluster: Cluster) -> Iterator[Problem]:
    options, path = _options(cluster), "spec.authOptions"
    running = cluster.ray_version or version.parse(cluster.spec.ray_version) or (0, 0)
    if options.mode == "token" and running < SUPPORTED_SINCE:
        yield Problem(f"{path}.mode", "token needs spec.rayVersion and the image to be 2.52.0 or later")
    if options.enable_k8s_token_auth:
        if options.mode != "token":
            yield Problem(f"{path}.enableK8sTokenAuth", "needs mode: token")
        if running < KUBERNETES_TOKENS_SINCE:
            yield Problem(f"{path}.enableK8sTokenAuth", "needs Ray 2.55.0 or later")
        if options.secret_name:
            yield Problem(f"{path}.secretName", "cannot be set together with enableK8sTokenAuth")


def _options(cluster: Cluster) -> AuthOptions:
    return cluster.spec.auth_options or AuthOptions()


def _our_token(cluster: Cluster) -> SecretKey:
    # A token that may not be needed at all keeps out of the way of the user's own Secrets.
    only_a_guess = cluster.spec.auth_options is None and cluster.ray_version is None
    generated = f"{cluster.name}-ray-token" if only_a_guess else names.short(cluster.name)
    return SecretKey(_options(cluster).secret_name or generated, TOKEN_KEY)


def _yields_to_env_from(cluster: Cluster) -> bool:
    """We cannot see what `envFrom` brings, and it may be the user's own way to set up auth."""
    options = cluster.spec.auth_options
    # A RayService names its first cluster's Secret in the later ones, and the user has still said nothing.
    unasked = options is None or (cluster.origin == "RayService" and options.mode is None)
    return unasked and bool(cluster.head.ray.env_from) and _supplies_token(cluster)


def _may_default_to_token(cluster: Cluster) -> bool:
    return (cluster.ray_version or ON_BY_DEFAULT_SINCE) >= ON_BY_DEFAULT_SINCE


def _supplies_token(cluster: Cluster) -> bool:
    options = _options(cluster)
    if options.mode is not None:
        return options.mode == "token" and not options.enable_k8s_token_auth
    by_hand = any(cluster.head.ray.variable(name) for name in (_MODE, _TOKEN, "RAY_AUTH_TOKEN_PATH"))
    return not by_hand and _may_default_to_token(cluster)


def _mode(cluster: Cluster) -> str | None:
    """An unknown version gets a token but no mode: new Ray then finds it, and old Ray ignores it."""
    match _options(cluster).mode:
        case "token":
            return "token"
        case "disabled":
            return "disabled" if _may_default_to_token(cluster) else None
    certain = cluster.ray_version and not _yields_to_env_from(cluster)
    return "token" if certain and _supplies_token(cluster) else None


# By label, not by owner, so that the Secrets that cert-manager makes for a cluster are seen too.
_SECRETS = Watch(SECRET, labels.CLUSTER, label_names_parent=True)

FEATURE = Feature(problems=problems, shape=shape, companions=companions, watches=[_SECRETS])
