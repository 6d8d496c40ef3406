"""An administrator's client for a sandbox, bound to one namespace."""

import base64
import copy
import os
import secrets
import subprocess
import sys

import requests
import yaml
from requests.adapters import HTTPAdapter, Retry

from tests.support import conditions
from tests.support.waiting import eventually
from trimtab.model.meta import Resource
from trimtab.numaflow.api import crds, others

_OF_ROLLOUTS = [
    each for module in (crds, others) for each in vars(module).values() if isinstance(each, Resource)
] + list(others.MANAGED)
_IRREGULAR = {each.kind: each.plural for each in _OF_ROLLOUTS}
_API_VERSIONS = {
    **dict.fromkeys(("rayclusters", "rayjobs", "raycronjobs", "rayservices"), "ray.io/v1"),
    "jobs": "batch/v1",
    **dict.fromkeys(("deployments", "statefulsets"), "apps/v1"),
    **{each.plural: each.api_version for each in _OF_ROLLOUTS},
    **dict.fromkeys(("gateways", "httproutes"), "gateway.networking.k8s.io/v1"),
    "certificates": "cert-manager.io/v1",
    "leases": "coordination.k8s.io/v1",
    "endpointslices": "discovery.k8s.io/v1",
}
_CLUSTER_WIDE = ("customresourcedefinitions", "nodes", "namespaces")


class Kube:
    def __init__(self, box, namespace="default"):
        self.box, self.namespace = box, namespace
        config = yaml.safe_load(box.kubeconfig.read_text())
        cluster = config["clusters"][0]["cluster"]
        self._server = cluster["server"]
        self._authority = box.directory / "test-ca.crt"
        self._authority.write_bytes(base64.b64decode(cluster["certificate-authority-data"]))
        self._session = requests.Session()
        # An API server that thaws or restarts closes idle connections, perhaps just as we use one.
        self._session.mount("https://", HTTPAdapter(max_retries=Retry(2, allowed_methods=["GET"])))
        self._session.trust_env, self._session.verify = False, str(self._authority)
        self._session.headers["Authorization"] = f"Bearer {config['users'][0]['user']['token']}"

    def in_new_namespace(self):
        bound = copy.copy(self)
        bound.namespace = f"test-{secrets.token_hex(4)}"
        self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": bound.namespace}})
        eventually(lambda: bound.get("serviceaccounts", "default"), every=0.05)
        return bound

    def request(self, method, plural, name="", api_version=None, **options):
        """Returns None for an object that does not exist."""
        api_version = api_version or _API_VERSIONS.get(plural, "v1")
        scope = "" if plural in _CLUSTER_WIDE else f"/namespaces/{self.namespace}"
        url = f"{self._server}/{'apis' if '/' in api_version else 'api'}/{api_version}{scope}/{plural}/{name}"
        reply = self._session.request(method, url.rstrip("/"), timeout=60, **options)
        if reply.status_code == 404 and method in ("GET", "DELETE"):
            return None
        assert reply.ok, reply.text
        return reply.json()

    def create(self, body):
        strict = {"fieldValidation": "Strict"}
        return self.request("POST", plural_of(body), api_version=body["apiVersion"], json=body, params=strict)

    def get(self, plural, name):
        return self.request("GET", plural, name)

    def list(self, plural, selector=""):
        return self.request("GET", plural, params={"labelSelector": selector})["items"]

    def patch(self, plural, name, changes):
        """A merge patch or, given a list, a JSON patch. `name` may end in a subresource."""
        media_type = f"application/{'json' if isinstance(changes, list) else 'merge'}-patch+json"
        return self.request("PATCH", plural, name, json=changes, headers={"Content-Type": media_type})

    def delete(self, plural, name, **options):
        return self.request("DELETE", plural, name, json=options)

    def kubectl(self, *arguments, **options):
        return self._run([self.box.program("kubectl"), "--namespace", self.namespace, *arguments], **options)

    def trimtab(self, *arguments, namespace_flag="--namespace", **options):
        return self._run(
            [sys.executable, "-m", "trimtab", *arguments, namespace_flag, self.namespace], **options
        )

    def _run(self, command, input=None, check=True, timeout=180):
        env = os.environ | {
            "KUBECONFIG": str(self.box.kubeconfig),
            "KUBECACHEDIR": str(self.box.kubectl_cache),
        }
        done = subprocess.run(command, input=input, env=env, capture_output=True, text=True, timeout=timeout)
        assert not (check and done.returncode), done.stdout + done.stderr
        return done.stdout if check else done.stdout + done.stderr

    def wait_for_crds(self):
        # kubectl fails at once on a CRD so new that it has no conditions.
        eventually(lambda: self.kubectl("wait", "--for=condition=Established", "crd", "--all"))

    # Ray clusters.

    def status(self, cluster="demo"):
        return self.get("rayclusters", cluster).get("status", {})

    def condition(self, type="Ready", cluster="demo"):
        return conditions.find(self.status(cluster), type) or {}

    def wait_ready(self, cluster="demo", seconds=120):
        def ready():
            found = self.get("rayclusters", cluster)
            condition = conditions.find(found["status"], "Ready") or {}
            assert condition["status"] == "True", condition["message"]
            return condition["observedGeneration"] == found["metadata"]["generation"]

        eventually(ready, seconds)

    def wait_reason(self, reason, cluster="demo", seconds=30):
        """Returns the message."""

        def message():
            condition = self.condition(cluster=cluster)
            assert condition["reason"] == reason, condition
            return condition["message"]

        return eventually(message, seconds)

    def pods(self, cluster="demo", node_type=None):
        """Those that are not Terminating, by name."""
        selector = f"ray.io/cluster={cluster}" + (f",ray.io/node-type={node_type}" if node_type else "")
        pods = self.list("pods", selector)
        return {pod["metadata"]["name"]: pod for pod in pods if "deletionTimestamp" not in pod["metadata"]}

    def workers(self, cluster="demo"):
        return self.pods(cluster, "worker")

    def head(self, cluster="demo"):
        heads = self.pods(cluster, "head")
        assert len(heads) == 1, list(heads)
        return next(iter(heads))

    def edit(self, path, value, cluster="demo"):
        self.patch("rayclusters", cluster, [{"op": "add", "path": f"/spec/{path}", "value": value}])

    def scale(self, replicas, cluster="demo", group=0):
        self.edit(f"workerGroupSpecs/{group}/replicas", replicas, cluster)

    def run_python(self, program, cluster="demo"):
        """Runs it on the head, and returns the last line that it prints."""
        output = self.kubectl("exec", "-i", self.head(cluster), "--", "python", "-", input=program)
        # Ray may print a warning of its own at any moment, such as that a demand is briefly infeasible.
        return [line for line in output.strip().splitlines() if "(raylet)" not in line][-1]

    # Ray jobs.

    def job(self, name="job"):
        return self.get("rayjobs", name).get("status", {})

    def wait_job(self, name="job", seconds=180, **fields):
        """Returns the status once it has these fields. An end that they do not describe fails at once."""

        def status():
            found = self.job(name)
            matches = fields.items() <= found.items()
            if not matches and found.get("jobDeploymentStatus") in ("Complete", "Failed", "ValidationFailed"):
                raise RuntimeError(f"RayJob {name} has ended otherwise: {found | {'rayClusterStatus': '…'}}")
            assert matches, found.get("conditions")
            return found

        return eventually(status, seconds, every=0.5)


def plural_of(body):
    return _IRREGULAR.get(body["kind"], body["kind"].lower() + "s")


def is_ready(pod):
    return conditions.holds(pod["status"], "Ready")
