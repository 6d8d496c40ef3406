"""The model API server, filled with Ray objects, behind a transport that records each request."""

import json
from dataclasses import replace

from tests.release.front import matches
from tests.simulation.model import rest
from tests.simulation.model.apiserver import ApiServer
from tests.support.manifests import ray_cluster
from trimtab.client import Client
from trimtab.kube.api import Api
from trimtab.kube.transport import Reply
from trimtab.model.digest import fingerprint
from trimtab.planning.dependents import MANAGED_LABEL
from trimtab.ray import labels

SINCE = "2026-01-01T00:00:00Z"


def condition(type, status="True", reason="Fine", message=""):
    return {"type": type, "status": status, "reason": reason, "message": message, "lastTransitionTime": SINCE}


class FakeCluster:
    """Use it inside a running event loop, which is the model's clock."""

    def __init__(self):
        self.server = ApiServer()
        self.client = Client(Api(self), "default")
        self.requests = []
        self.refused = {}
        """The HTTP status with which to refuse a plural."""
        self.before_patch = lambda: None

    async def send(self, request):
        self.requests.append(request)
        if code := self.refused.get(rest.route(request.path).plural):
            return Reply(code, b'{"message": "refused"}')
        if request.method == "PATCH":
            self.before_patch()
        query = dict(request.query)
        selector = query.pop("labelSelector", "")
        reply = rest.serve(self.server, replace(request, query=query))
        if not selector:
            return reply
        page = json.loads(reply.body)
        page["items"] = [each for each in page["items"] if matches(each, selector)]
        return Reply(200, json.dumps(page).encode())

    def add_cluster(self, name, namespace="default", annotations=None):
        """A ready RayCluster with a head pod, a Service and a budget, as the operator leaves them."""
        body = ray_cluster(name, ray="2.55.0")
        body["metadata"] |= {"namespace": namespace, "annotations": annotations or {}}
        uid = self.server.create("rayclusters", body)["metadata"]["uid"]
        self.set_ready(name, "True", "AllPodsReady", "All is well.", namespace)
        owner = {
            "apiVersion": "ray.io/v1",
            "kind": "RayCluster",
            "name": name,
            "uid": uid,
            "controller": True,
        }
        metadata = {
            "name": f"{name}-head",
            "namespace": namespace,
            "labels": {labels.CLUSTER: name, MANAGED_LABEL: "trimtab", labels.NODE_TYPE: labels.HEAD},
            "annotations": {"trimtab/hash": "abc"},
            "ownerReferences": [owner],
        }
        self.server.create("pods", {"metadata": metadata, "spec": {"containers": [{"name": "ray"}]}})
        self.server.create("services", {"metadata": metadata, "spec": {}})
        self.server.create("poddisruptionbudgets", {"metadata": metadata})

    def set_ready(self, name, status, reason, message, namespace="default", **about):
        self.set_status(
            name,
            namespace,
            observedGeneration=1,
            conditions=[condition("Ready", status, reason, message), condition("HeadPodReady")],
            causes={"Ready": {"messageHash": fingerprint(message), **about}},
        )

    def set_status(self, name, namespace="default", **status):
        self.server.patch("rayclusters", namespace, name, {"status": status}, "status")

    def get(self, plural, name):
        return self.server.storage.get(plural, "default", name)

    def sent(self, method):
        return [each for each in self.requests if each.method == method]
