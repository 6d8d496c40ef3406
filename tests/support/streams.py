"""Rollouts that carry a numbered stream through a real Numaflow. CONTRIBUTING.md says what to supply."""

import json
from contextlib import contextmanager
from pathlib import Path

from tests.support import numbers, rollouts
from tests.support.kube import Kube, is_ready
from tests.support.rollouts import sidecar
from tests.support.sandboxes import running_sandbox, supplied
from tests.support.waiting import eventually

PROGRAM = Path(numbers.__file__).read_text()
SCHEDULE = "0,200,10,1"
IMAGES = {
    "numaproj/numaflow": "numaflow",
    "nats": "nats",
    "natsio/nats-server-config-reloader": "idle",
    "natsio/prometheus-nats-exporter": "idle",
    "sdk:stable": "sdk-stable",
    "sdk:old": "sdk-old",
}


@contextmanager
def numaflow_sandbox(directory, crds=None, **more_images):
    folder = supplied("NUMAFLOW")
    images = {name: folder / each for name, each in IMAGES.items()} | more_images
    with running_sandbox(directory, nodes=1, images=images) as box:
        Kube(box).kubectl("create", "-f", crds or folder / "crds.yaml")
        yield box


def start_broker(kube):
    """Returns a way to call it."""
    container = {"name": "broker", "image": "sdk:stable", "args": ["-c", PROGRAM, "broker"]}
    metadata = {"name": "broker", "labels": {"app": "broker"}}
    kube.create(
        {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}}
    )
    eventually(lambda: is_ready(kube.get("pods", "broker")))
    kube.kubectl("expose", "pod", "broker", f"--port={numbers.PORT}")
    return lambda *words: json.loads(
        kube.kubectl("exec", "broker", "--", "entrypoint", "-c", PROGRAM, "ask", *words)
    )


def source():
    return {"udsource": sidecar("sdk:stable", "-c", PROGRAM, "source", "broker")}


def sink(version, image="sdk:stable"):
    return {"udsink": sidecar(image, "-c", PROGRAM, "sink", "broker", version)}


def mono_vertex(*arguments, schedule=SCHEDULE, **rest):
    spec = {"source": source(), "sink": sink(*arguments), "scale": {"min": 2, "max": 2}}
    return rollouts.mono_vertex(schedule=schedule, spec=spec, **rest)


def pipeline(version, image="sdk:stable"):
    scale = {"min": 1, "max": 1}
    vertices = [
        {"name": "in", "scale": scale, "source": source()},
        {"name": "out", "scale": scale, "sink": sink(version, image)},
    ]
    spec = {"vertices": vertices, "lifecycle": {"pauseGracePeriodSeconds": 60}}
    return rollouts.pipeline(schedule=SCHEDULE, spec=spec)


def assert_nothing_lost(broker, versions):
    eventually(lambda: broker("report")["versions"] == versions, every=2)
    broker("stop")
    eventually(lambda: not broker("report")["undelivered"], every=2)
    print(report := broker("report"))
    assert report["acknowledged"] > 200
