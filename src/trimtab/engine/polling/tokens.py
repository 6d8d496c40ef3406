"""Reads the token for a request to a pod, without showing the pod a Secret that it does not have.

The name of the Secret comes from a spec, which may have been edited since the pod was admitted.
"""

from trimtab.engine.polling.dialer import NotSent
from trimtab.kube import Api, ApiRequest, KubeError, decode
from trimtab.model import POD, SECRET, Json, Part, Pod, View
from trimtab.model.template import ContainerTemplate
from trimtab.planning.requests import PlainToken, SecretKey, Token


class _Secret(View, frozen=True):
    data: dict[str, bytes] = {}


class _AdmittedSpec(Part, frozen=True):
    containers: tuple[ContainerTemplate, ...] = ()
    volumes: tuple[Json, ...] = ()


class _AdmittedPod(View, frozen=True):
    """With the containers' variables, which the cache does not keep."""

    spec: _AdmittedSpec = _AdmittedSpec()


async def read_token(api: Api, pod: Pod, token: Token) -> str:
    """The token to present. Empty if the pod may not see it. Raises NotSent if that cannot be found out."""
    if isinstance(token, PlainToken):
        return token.value.strip()
    try:
        reply = await api.send(ApiRequest("GET", SECRET.path(pod.metadata.namespace, token.name)))
        secret = decode(reply, _Secret)
        if not _have_one_owner(secret, pod) and not await _was_admitted_with(api, pod, token):
            return ""
        return secret.data[token.key].decode().strip()
    except (KubeError, KeyError, UnicodeDecodeError) as error:
        raise NotSent(f"cannot read key {token.key} of Secret {token.name}") from error


def _have_one_owner(secret: View, pod: Pod) -> bool:
    """True for a token that we generated for the pod's own cluster."""
    ours, theirs = secret.controller, pod.controller
    return ours is not None and theirs is not None and ours.uid == theirs.uid


async def _was_admitted_with(api: Api, pod: Pod, token: SecretKey) -> bool:
    found = decode(await api.send(ApiRequest("GET", POD.path(*pod.key))), _AdmittedPod)
    mounted = {mount.name for each in found.spec.containers for mount in each.volume_mounts}
    as_file = any(_holds(each, token) for each in found.spec.volumes if each["name"] in mounted)
    return found.uid == pod.uid and (as_file or any(_is_given(each, token) for each in found.spec.containers))


def _holds(volume: Json, token: SecretKey) -> bool:
    source = volume.get("secret", {})
    keys = [each["key"] for each in source.get("items", ())]
    return source.get("secretName") == token.name and (not keys or token.key in keys)


def _is_given(container: ContainerTemplate, token: SecretKey) -> bool:
    keys = (each.value_from.secret_key_ref for each in container.env if each.value_from)
    by_key = any(key and (key.name, key.key) == token for key in keys)
    return by_key or any(each.get("secretRef", {}).get("name") == token.name for each in container.env_from)
