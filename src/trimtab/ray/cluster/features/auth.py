"""Token authentication: who needs a token, where it is kept, and how it reaches the pods."""

from base64 import b64encode
from collections.abc import Iterator

from trimtab.model import SECRET, Json, Problem
from trimtab.model.digest import digest
from trimtab.planning import Dependent, Observed, Watch
from trimtab.ray import labels, version
from trimtab.ray.cluster import access
from trimtab.ray.cluster.access import MODE_VARIABLE, TOKEN_VARIABLE, auth_options, our_token, supplies_token
from trimtab.ray.cluster.draft import PodDraft, default_env
from trimtab.ray.cluster.feature import Feature
from trimtab.ray.cluster.spec import Cluster

_PROJECTED_TOKEN = {"projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}


def shape(pod: PodDraft) -> None:
    for container in pod.ray_clients:
        _add_credentials(container, pod.cluster)
        if auth_options(pod.cluster).enable_k8s_token_auth:
            default_env(container, "RAY_ENABLE_K8S_TOKEN_AUTH", "true")
            path = "/var/run/secrets/ray.io/serviceaccount"
            pod.mount(container, "ray-token", path, _PROJECTED_TOKEN, readOnly=True)


def add_client_credentials(container: Json, cluster: Cluster) -> None:
    """Gives a client that is not made from the cluster's templates the head's credentials."""
    ray = cluster.head.spec.template["spec"]["containers"][0]
    for variable in reversed(ray.get("env", ())):
        if variable["name"] in (MODE_VARIABLE, TOKEN_VARIABLE):
            default_env(container, variable["name"], variable.get("valueFrom") or variable.get("value", ""))
    if _yields_to_env_from(cluster):
        container["envFrom"] = [*ray["envFrom"], *container.get("envFrom", ())]
    _add_credentials(container, cluster)


def generated_secret(cluster: Cluster) -> str:
    """The name of the Secret that we make for the cluster. Empty if we make none."""
    options = auth_options(cluster)
    prepared = cluster.spec.auth_options is not None and options.mode is None
    wanted = (supplies_token(cluster) or prepared) and not options.secret_name
    return our_token(cluster).name if wanted else ""


def _add_credentials(container: Json, cluster: Cluster) -> None:
    if mode := _mode(cluster):
        default_env(container, MODE_VARIABLE, mode)
    if _yields_to_env_from(cluster):
        # Of several sources the last wins, so a token or a mode of the user's own overrides ours.
        ours = {"secretRef": {"name": our_token(cluster).name}}
        container["envFrom"] = [ours, *container.get("envFrom", ())]
    elif supplies_token(cluster):
        default_env(container, TOKEN_VARIABLE, {"secretKeyRef": our_token(cluster)._asdict()})


def dependents(cluster: Cluster, observed: Observed) -> Iterator[Dependent]:
    if name := generated_secret(cluster):
        token = b64encode(digest(f"{observed.seed:x}", "token")).decode()
        content = {"stringData": {access.TOKEN_KEY: token}}
        if not cluster.spec.auth_options or _yields_to_env_from(cluster):
            content["stringData"][TOKEN_VARIABLE] = token
        why = "it holds the token that Ray's clients must present"
        yield Dependent(SECRET, name, content, why, labels={labels.CLUSTER: cluster.name})


def problems(cluster: Cluster) -> Iterator[Problem]:
    options, path = auth_options(cluster), "spec.authOptions"
    running = cluster.ray_version or version.parse(cluster.spec.ray_version) or (0, 0)
    if options.mode == "token" and running < access.SUPPORTED_SINCE:
        yield Problem(f"{path}.mode", "token needs spec.rayVersion and the image to be 2.52.0 or later")
    if options.enable_k8s_token_auth:
        if options.mode != "token":
            yield Problem(f"{path}.enableK8sTokenAuth", "needs mode: token")
        if running < access.KUBERNETES_TOKENS_SINCE:
            yield Problem(f"{path}.enableK8sTokenAuth", "needs Ray 2.55.0 or later")
        if options.secret_name:
            yield Problem(f"{path}.secretName", "cannot be set together with enableK8sTokenAuth")


def _yields_to_env_from(cluster: Cluster) -> bool:
    """Whether the head's `envFrom`, which we cannot see into, must be able to override our token."""
    options = cluster.spec.auth_options
    # A RayService names its first cluster's Secret in the later ones, and the user has still said nothing.
    unspecified = options is None or (cluster.origin == "RayService" and options.mode is None)
    return unspecified and bool(cluster.head.ray.env_from) and supplies_token(cluster)


def _mode(cluster: Cluster) -> str | None:
    """The mode to set. An unknown version gets only a token: new Ray finds it, and old Ray ignores it."""
    match auth_options(cluster).mode:
        case "token":
            return "token"
        case "disabled":
            return "disabled" if access.may_default_to_token(cluster) else None
    certain = cluster.ray_version and not _yields_to_env_from(cluster)
    return "token" if certain and supplies_token(cluster) else None


# By label, not by owner, so that the Secrets that cert-manager makes for a cluster are seen too.
_SECRETS = Watch(SECRET, labels.CLUSTER, label_names_parent=True)

FEATURE = Feature(problems=problems, shape=shape, dependents=dependents, watches=[_SECRETS])
