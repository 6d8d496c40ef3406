"""Real work on a RayService, for measuring what a disturbance costs it. `work_programs` is what runs.

The head and the HTTP client are on node1. All tasks and actors start on the exposed worker, on node2. The
spare worker is on node3, and each worker has a Serve replica.
"""

import asyncio
import json
import shlex
import shutil
from pathlib import Path

import yaml

from tests.support.journal import Journal
from tests.support.kube import is_ready
from tests.support.manifests import group, placed, ray_cluster, template
from tests.support.waiting import eventually
from trimtab.sandbox.install import ray
from trimtab.sandbox.install.cache import Cache, default_root
from trimtab.sandbox.options import DEFAULT_RAY

HEAD_NODE, EXPOSED_NODE, SPARE_NODE = "node1", "node2", "node3"
CASES = ("spare", "successor")
"""Whether the work can move to the spare worker, or has to wait for the exposed one's successor."""

_NAME, _MOUNT = "work", "/shared"
_SERVICE = f"{_NAME}-serve-svc"


class Work:
    """The programs write a journal to a folder of the host, which stands in for a network file system."""

    def __init__(self, kube, annotations=None, env=None):
        self.kube, self._env = kube, {"PYTHONPATH": _MOUNT, "PYTHONDONTWRITEBYTECODE": "1"} | (env or {})
        self._folder = kube.box.directory / f"work-{kube.namespace}"
        shutil.copytree(Path(__file__).with_name("work_programs"), self._folder)
        (self._folder / "journal.jsonl").touch()
        self.journal = Journal(self._folder / "journal.jsonl")
        for path in (self._folder, *self._folder.iterdir()):
            path.chmod(0o777)  # Pods run as another user.
        kube.create(self._manifest(annotations or {}))

    def start(self, request_timeout, train=False, short_tasks=False):
        """Returns once every workload is under way, and the spare worker is free."""
        entries = self.journal.entries
        self._wait(lambda: len(entries("replica started")) == 2 and len(self.endpoints()) == 3)
        self.cluster = eventually(
            lambda: self.kube.get("rayservices", _NAME)["status"]["activeServiceStatus"]["rayClusterName"]
        )
        self.pods = self.kube.pods(self.cluster)
        nodes = {pod["spec"]["nodeName"]: name for name, pod in self.pods.items()}
        assert nodes.keys() == {HEAD_NODE, EXPOSED_NODE, SPARE_NODE}, nodes
        self.exposed = nodes[EXPOSED_NODE]

        self._run_on_head("driver.py", *["--short-tasks"] * short_tasks)
        self._wait(lambda: entries("spare occupied"))
        if train:
            packages = asyncio.run(ray.install_train(Cache(default_root()), DEFAULT_RAY))
            self._run_on_head("trainer.py", path=f"{_MOUNT}:{packages}")
        expected = [(event, {"case": case}) for event in ("task started", "actor answered") for case in CASES]
        expected += [("step trained", {})] * train + [("task finished", {})] * short_tasks
        self._wait(lambda: all(entries(event, pod=self.exposed, **more) for event, more in expected))
        (self._folder / "free-the-spare").touch()
        self._start_client(request_timeout)
        self._wait(lambda: entries("spare freed") and len(entries("request answered")) >= 12)
        return self

    def endpoints(self):
        """The pods to which the serve Service sends requests."""
        slices = self.kube.list("endpointslices", f"kubernetes.io/service-name={_SERVICE}")
        endpoints = (endpoint for each in slices for endpoint in each["endpoints"] or ())
        return {each["targetRef"]["name"] for each in endpoints if each["conditions"]["ready"]}

    def _manifest(self, annotations):
        def worker(name, node, resources):
            params = {"num-cpus": "1", "resources": json.dumps(json.dumps(resources))}
            return group(name, 1, rayStartParams=params, template=self._mounted(placed(node)))

        head = self._mounted(template(nodeSelector={"kubernetes.io/hostname": HEAD_NODE}))
        head["spec"]["containers"][0]["ports"] = [
            {"name": name, "containerPort": port}
            for name, port in (("gcs", 6379), ("dashboard", 8265), ("serve", 8000))
        ]
        workers = [
            worker("exposed", EXPOSED_NODE, {"spare": 10, "successor": 10}),
            worker("spare", SPARE_NODE, {"spare": 10, "standby": 1}),
        ]
        cluster = ray_cluster(
            groups=workers,
            head={"rayStartParams": {"num-cpus": "0"}, "template": head},
            authOptions={"mode": "token"},
        )
        config = {"applications": [{"name": "echo", "import_path": "application:app"}]}
        return {
            "apiVersion": "ray.io/v1",
            "kind": "RayService",
            "metadata": {"name": _NAME, "annotations": annotations},
            "spec": {"serveConfigV2": yaml.safe_dump(config), "rayClusterConfig": cluster["spec"]},
        }

    def _mounted(self, pod):
        pod["spec"]["volumes"] = [{"name": "shared", "hostPath": {"path": str(self._folder)}}]
        pod["spec"]["containers"][0] |= {
            "volumeMounts": [{"name": "shared", "mountPath": _MOUNT}],
            "env": [{"name": name, "value": value} for name, value in self._env.items()],
            "resources": {"requests": {"cpu": "500m", "memory": "512Mi"}, "limits": {"memory": "6Gi"}},
        }
        return pod

    def _start_client(self, timeout):
        address = self.kube.get("services", _SERVICE)["spec"]["clusterIP"]
        command = ["python", f"{_MOUNT}/client.py", address, str(timeout)]
        pod = self._mounted(template(container={"command": command}, nodeName=HEAD_NODE))
        self.kube.create(
            {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "client"}, "spec": pod["spec"]}
        )
        self._wait(lambda: is_ready(self.kube.get("pods", "client")))

    def _run_on_head(self, program, *arguments, path=_MOUNT):
        command = shlex.join(["env", f"PYTHONPATH={path}", "python", f"{_MOUNT}/{program}", *arguments])
        script = f"nohup {command} >{_MOUNT}/{program}.log 2>&1 &"
        self.kube.kubectl("exec", self.kube.head(self.cluster), "--", "bash", "-c", script)

    def _wait(self, probe):
        try:
            eventually(probe, 240, every=0.5)
        except AssertionError as error:
            error.add_note(self.kube.kubectl("get", "pods", "-o=wide"))
            for log in self._folder.glob("*.log"):
                error.add_note(f"{log.name}: {log.read_text()[-3000:]}")
            raise
