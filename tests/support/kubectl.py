"""What the sandbox's own tests share: they drive it with kubectl alone, as a user would."""

import contextlib
import json
import subprocess
from pathlib import Path
from typing import Any

import pytest

from tests.support.waiting import eventually
from trimtab.sandbox import Options, Sandbox, SandboxUnavailable


def start(directory: Path, options: Options) -> Sandbox:
    try:
        return Sandbox.start(directory, options)
    except SandboxUnavailable as error:
        pytest.skip(str(error))


def descendants(pid: int) -> set[int]:
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
    family = {pid}
    while more := {child for child, parent in parents.items() if parent in family} - family:
        family |= more
    return family - {pid}


def is_running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


class Kubectl:
    def __init__(self, box: Sandbox) -> None:
        self.argv = [
            str(box.program("kubectl")),
            f"--kubeconfig={box.kubeconfig}",
            f"--cache-dir={box.kubectl_cache}",
        ]

    def attempt(self, *arguments: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*self.argv, *arguments], input=stdin, capture_output=True, text=True, timeout=120
        )

    def __call__(self, *arguments: str, stdin: str = "") -> str:
        result = self.attempt(*arguments, stdin=stdin)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def get(self, name: str) -> Any:
        return json.loads(self("get", name, "-o=json"))

    def create(self, *objects: dict[str, Any]) -> None:
        items = [{"apiVersion": "v1", **each} for each in objects]
        self(
            "create",
            "--validate=false",
            "-f-",
            stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}),
        )

    def condition(self, name: str, kind: str = "Ready") -> str | None:
        conditions = self.get(name)["status"].get("conditions", ())
        return next((each["status"] for each in conditions if each["type"] == kind), None)

    def ready(self, name: str, seconds: float = 60) -> Any:
        eventually(lambda: self.condition(name) == "True", seconds)
        return self.get(name)


def pod(
    name: str, image: str = "busybox", container: dict[str, Any] | None = None, **spec: Any
) -> dict[str, Any]:
    return {
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app": name}},
        "spec": {"containers": [{"name": "main", "image": image, **(container or {})}], **spec},
    }
