"""The example RayService, as tests change it and wait for it."""

import yaml

from tests.support import conditions
from tests.support.operator import ROOT
from tests.support.waiting import eventually

URL = "http://greeter-serve-svc:8000/"
HEAD = "rayClusterConfig/headGroupSpec"
IMAGE = f"{HEAD}/template/spec/containers/0/image"


class Greeter:
    def __init__(self, kube):
        self._kube = kube
        self.source, self.manifest = yaml.safe_load_all((ROOT / "examples/rayservice.yaml").read_text())
        self.spec = self.manifest["spec"]

    def start(self):
        """Returns the name of its first cluster."""
        self._kube.create(self.source)
        self._kube.create(self.manifest)
        self.wait("Ready", "NonZeroServeEndpoints")
        return self.cluster()

    def config(self, old, new):
        """The first config, with one change."""
        assert old in self.spec["serveConfigV2"]
        return self.spec["serveConfigV2"].replace(old, new)

    def edit(self, changes):
        """From paths below the spec to values, in one write."""
        edits = [{"op": "add", "path": f"/spec/{path}", "value": value} for path, value in changes.items()]
        self._kube.patch("rayservices", "greeter", edits)

    def annotate(self, key, value):
        self._kube.patch("rayservices", "greeter", {"metadata": {"annotations": {key: value}}})

    def status(self):
        return self._kube.get("rayservices", "greeter")["status"]

    def role(self, role):
        return self.status().get(f"{role}ServiceStatus", {})

    def cluster(self, role="active"):
        return self.role(role).get("rayClusterName")

    def wait(self, type, reason, text="", seconds=240):
        """For a condition that is about the latest spec."""

        def holds():
            found = self._kube.get("rayservices", "greeter")
            condition = conditions.find(found["status"], type) or {}
            assert condition["observedGeneration"] == found["metadata"]["generation"]
            assert condition["reason"] == reason and text in condition["message"], condition
            return True

        eventually(holds, seconds, every=0.5)
