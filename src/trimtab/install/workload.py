"""The operator's own pods: two, on different nodes, fit for the restricted Pod Security level."""

from collections.abc import Iterator, Sequence

from trimtab.install.access import NAME
from trimtab.model import Json

_LABELS = {"app.kubernetes.io/name": NAME}


def objects(namespace: str, image: str, replicas: int, flags: Sequence[str]) -> Iterator[Json]:
    metadata, selector = {"name": NAME, "namespace": namespace, "labels": _LABELS}, {"matchLabels": _LABELS}
    template = {"metadata": {"labels": _LABELS}, "spec": _pod(image, flags)}
    spec = {"replicas": replicas, "selector": selector, "template": template}
    yield {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}
    budget = {"maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow", "selector": selector}
    yield {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": budget}
    ports = [{"name": "metrics", "port": 8080, "targetPort": "metrics"}]
    # Its metrics matter most when it is not ready.
    service = {"selector": _LABELS, "ports": ports, "publishNotReadyAddresses": True}
    yield {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service}


def _pod(image: str, flags: Sequence[str]) -> Json:
    container = {
        "name": NAME,
        "image": image,
        "command": ["trimtab", "run"],
        "args": list(flags),
        "ports": [{"name": "metrics", "containerPort": 8080}, {"name": "probes", "containerPort": 8082}],
        "startupProbe": _probe("/healthz", period=2, failures=60),
        "livenessProbe": _probe("/healthz", period=10, failures=6),
        "readinessProbe": _probe("/readyz", period=5, failures=3),
        "resources": {"requests": {"cpu": "100m", "memory": "192Mi"}, "limits": {"memory": "1Gi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    # Not an anti-affinity: this keeps them apart wherever there are two nodes, and still runs on one.
    apart = {
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "DoNotSchedule",
        "nodeTaintsPolicy": "Honor",
        "labelSelector": {"matchLabels": _LABELS},
        "matchLabelKeys": ["pod-template-hash"],
    }
    return {
        "serviceAccountName": NAME,
        # The user is set in the image and not here, so that a platform can assign its own.
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "topologySpreadConstraints": [apart],
        "containers": [container],
    }


def _probe(path: str, period: int, failures: int) -> Json:
    target = {"path": path, "port": "probes"}
    return {"httpGet": target, "periodSeconds": period, "timeoutSeconds": 5, "failureThreshold": failures}
