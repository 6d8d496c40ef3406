"""The names of a cluster's objects. Clients find them by these rules, so they are KubeRay's."""

MAX_CLUSTER_NAME = 53
_MAX_PREFIX = 50


def pod(prefix: str, node_type: str, suffix: str) -> str:
    # Cut as the API server cuts a generated name, so that the whole is a valid host name.
    return f"{prefix[:_MAX_PREFIX]}-{node_type}-".lower()[:58] + suffix


def short(name: str) -> str:
    name = name[-_MAX_PREFIX:]
    return name if name[0].isalpha() else "r" + name[1:]


def label_value(text: str) -> str:
    text = text[-63:]
    return text if text[0].isalnum() else "r" + text[1:]
