"""Real kubelets, runtimes and Ray produce each fault, and status names it within 10 s of the evidence.

`pytest -s` prints the delays.
"""

import json
import os
import subprocess
import time
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

import pytest

from tests.support import conditions
from tests.support.kube import Kube
from tests.support.manifests import group, ray_cluster, template
from tests.support.operator import TRIMTAB, Operator
from tests.support.programs import pods_that_run_tasks
from tests.support.waiting import eventually
from trimtab.planning.cause import ADVICE_MARK

DEADLINE_SECONDS = 10
TINY = {"requests": {"cpu": "1m"}}
OWN_COMMAND = {"ray.io/overwrite-container-cmd": "true"}
RAISES = 'printf "Traceback (most recent call last):\\n  File x\\nKeyError: hunter2\\n"'
PASSES = {"exec": {"command": ["true"]}, "periodSeconds": 1}
FAILS = {"tcpSocket": {"port": 1}, "periodSeconds": 1, "failureThreshold": 2}


def shell(script="exec sleep 1000", name="ray", **fields):
    return {"name": name, "image": "busybox", "command": ["sh", "-c", script], "resources": TINY} | fields


def cheap(container=None, annotations=None, **spec):
    metadata = {"annotations": OWN_COMMAND | (annotations or {})}
    return template(
        container=container or shell(), metadata=metadata, terminationGracePeriodSeconds=1, **spec
    )


def statuses(pod):
    return pod["status"].get("initContainerStatuses", []) + pod["status"].get("containerStatuses", [])


def exits(pod, _events):
    return any("terminated" in each["state"] or each["restartCount"] for each in statuses(pod))


def waits(reason):
    return lambda pod, _: any(
        reason in s["state"].get("waiting", {}).get("reason", "") for s in statuses(pod)
    )


def warned(reason):
    return lambda _, events: reason in events


def refused(pod, _events):
    return conditions.find(pod["status"], "PodScheduled")["status"] == "False"


def overdue(pod, _events):
    started = datetime.fromisoformat(statuses(pod)[0]["state"]["running"]["startedAt"])
    return time.time() > started.timestamp() + 3


class Fault(NamedTuple):
    template: dict
    evidence: Callable
    reason: str
    says: str
    params: dict | None = None


def mounting(source):
    mount = shell(volumeMounts=[{"name": "v", "mountPath": "/v"}])
    return cheap(mount, volumes=[{"name": "v", **source}])


FAULTS = {
    "exit-0": Fault(
        cheap(shell(RAISES)), exits, "CrashLoop", 'code 0 and is restarted. The error is: "KeyError"'
    ),
    "init": Fault(
        cheap(initContainers=[shell("rya", "fetch")]), exits, "CrashLoop", "rya: command not found"
    ),
    "sidecar": Fault(
        cheap(initContainers=[shell(f"{RAISES}; exit 3", "log", restartPolicy="Always")]),
        exits,
        "CrashLoop",
        '3 and is restarted. The error is: "KeyError"',
    ),
    "no-command": Fault(cheap(shell(command=["rya"])), exits, "CrashLoop", "rya: executable file not found"),
    "never": Fault(
        cheap(shell(f"{RAISES}; exit 2"), restartPolicy="Never"), exits, "ContainerExited", "KeyError"
    ),
    "image": Fault(
        cheap(shell(image="nobody/nothing:1")), waits("Pull"), "ImagePullFailed", "does not have it"
    ),
    "unschedulable": Fault(
        cheap(shell(resources={"requests": {"cpu": "9000"}})), refused, "Unschedulable", ": Insufficient cpu."
    ),
    "gated": Fault(
        cheap(schedulingGates=[{"name": "example.com/queue"}]), refused, "Queued", "example.com/queue"
    ),
    "secret-env": Fault(
        cheap(shell(envFrom=[{"secretRef": {"name": "db"}}])), waits("Config"), "MissingSecret", "Secret db"
    ),
    "secret": Fault(
        mounting({"secret": {"secretName": "tls"}}), warned("FailedMount"), "MissingSecret", "tls"
    ),
    "configmap": Fault(
        mounting({"configMap": {"name": "conf"}}), warned("FailedMount"), "MissingConfigMap", "conf"
    ),
    "claim": Fault(
        mounting({"persistentVolumeClaim": {"claimName": "data"}}), refused, "MissingVolume", "data"
    ),
    "stuck": Fault(
        cheap(annotations={"trimtab/init-patience": "3s"}, initContainers=[shell(name="fetch")]),
        overdue,
        "InitContainerStuck",
        "Init container fetch",
    ),
    "readiness": Fault(
        cheap(shell(readinessProbe=FAILS)),
        warned("Unhealthy"),
        "ProbeFailing",
        "readiness probe: nothing listens",
    ),
    "liveness": Fault(
        cheap(shell(livenessProbe=FAILS)), exits, "ProbeFailing", "liveness probe: nothing listens"
    ),
    "ray-flag": Fault(
        template(container={"resources": TINY}),
        exits,
        "CrashLoop",
        "No such option: --num-cpu",
        {"num-cpu": "1"},
    ),
    "ray-token": Fault(
        template(container={"resources": TINY, "env": [{"name": "RAY_AUTH_MODE", "value": "token"}]}),
        exits,
        "AuthenticationFailed",
        "no authentication token was found",
    ),
}


class Ward:
    """Every faulty cluster at once, and what was seen of each."""

    def __init__(self, kube):
        self.kube = kube
        self.evidence_at, self.named_at, self.messages = {}, {}, {}

    def look(self):
        clusters = self.kube.list("rayclusters")  # First, so that no diagnosis is seen before its evidence.
        named_at = time.monotonic()
        events = self.kube.list("events")
        for pod in self.kube.list("pods"):
            name, uid = pod["metadata"]["labels"]["ray.io/cluster"], pod["metadata"]["uid"]
            reasons = {event["reason"] for event in events if event["involvedObject"]["uid"] == uid}
            try:
                if FAULTS[name].evidence(pod, reasons):
                    self.evidence_at.setdefault(name, time.monotonic())
            except (KeyError, IndexError, TypeError):
                continue  # Its status is not filled in yet.
        for cluster in clusters:
            name, ready = cluster["metadata"]["name"], conditions.find(cluster.get("status", {}), "Ready")
            if ready and ready["reason"] == FAULTS[name].reason and FAULTS[name].says in ready["message"]:
                self.named_at.setdefault(name, named_at)
            if name in self.named_at:
                self.messages.setdefault(name, set()).add(ready["message"])

    def watch(self, seconds, until=lambda: False):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not until():
            self.look()
            time.sleep(0.3)


class TestEveryFault:
    @pytest.fixture(scope="class")
    @classmethod
    def ward(cls, sandbox):
        kube = Kube(sandbox).in_new_namespace()
        with Operator(
            sandbox, f"--watch-namespace={kube.namespace}", "--enable-leader-election=false"
        ) as operator:
            for name, fault in FAULTS.items():
                head = {"template": fault.template, "rayStartParams": fault.params or {}}
                kube.create(ray_cluster(name, groups=[], head=head))
            ward = Ward(kube)
            ward.watch(90, until=lambda: len(ward.named_at) == len(FAULTS))
            yield ward
            kube.request("DELETE", "rayclusters")
            kube.request("DELETE", "pods", json={"gracePeriodSeconds": 1})
            assert operator.log("error") == []

    @pytest.mark.parametrize("name", FAULTS)
    def test_status_names_it_in_time(self, ward, name):
        message = ward.kube.condition(cluster=name)["message"]
        assert name in ward.named_at, message
        assert f"{name}-head" in message and ADVICE_MARK in message
        assert "hunter2" not in json.dumps(ward.kube.status(name))
        delay = max(ward.named_at[name] - ward.evidence_at[name], 0)
        print(f"\n{name}: {delay:.1f} s: {message}")
        assert delay < DEADLINE_SECONDS

    def test_explain_shows_the_rest_of_the_log(self, ward):
        env = os.environ | {"KUBECONFIG": str(ward.kube.box.kubeconfig)}
        command = [*TRIMTAB, "explain", "raycluster/ray-flag", "-n", ward.kube.namespace]
        output = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout
        print(output)
        assert "Cause: CrashLoop" in output and "Usage: ray start [OPTIONS]" in output

    @pytest.mark.slow
    def test_messages_hold_still_through_restarts(self, ward):
        ward.watch(60)
        # Under restartPolicy Never each successor is a new pod, which the message rightly names.
        assert {name: seen for name, seen in ward.messages.items() if len(seen) > 1 and name != "never"} == {}


@pytest.mark.claim("A container crash-loops")
def test_a_crashing_worker_is_named_with_its_error_and_runs_tasks_once_that_is_mended(kube, operator):
    kube.create(ray_cluster(groups=[group(replicas=1, rayStartParams={"num-cpu": "1"})]))
    (worker,) = eventually(kube.workers)
    eventually(lambda: kube.get("pods", worker)["status"]["containerStatuses"][0]["restartCount"], 180)

    def names_the_cause():
        message = kube.wait_reason("CrashLoop")
        assert f"Container ray of pod {worker}" in message
        return "No such option: --num-cpu" in message

    eventually(names_the_cause)
    assert kube.condition()["status"] == "False"
    assert pods_that_run_tasks(kube) == {kube.head()}

    kube.edit("workerGroupSpecs/0/rayStartParams", {"num-cpus": "1"})
    eventually(lambda: kube.condition()["observedGeneration"] == 2)
    kube.delete("pods", worker)
    kube.wait_ready()
    assert pods_that_run_tasks(kube) == {kube.head(), *kube.workers()} != {kube.head()}


def test_a_tag_that_moves_between_two_pulls_is_a_warning(sandbox, kube, operator):
    container = shell(image="busybox:moving", imagePullPolicy="Always", readinessProbe=PASSES)
    worker = cheap(container, initContainers=[shell("true", "wait-gcs-ready")])
    kube.create(ray_cluster(groups=[group(replicas=0, template=worker)], head={"template": cheap(container)}))
    kube.wait_ready()
    sandbox.retag("busybox:moving")
    kube.scale(1)
    eventually(
        lambda: any(pod["status"]["containerStatuses"][0]["imageID"] for pod in kube.workers().values())
    )
    began = time.monotonic()
    message = eventually(lambda: kube.condition("ImageDrift")["message"], DEADLINE_SECONDS)
    print(f"\ndigests: {time.monotonic() - began:.1f} s: {message}")
    assert kube.head() in message and next(iter(kube.workers())) in message
    kube.wait_ready()


@pytest.mark.slow
@pytest.mark.parametrize("container", ["wait-gcs-ready", "ray"])
def test_version_skew_that_no_tag_shows_is_read_from_rays_own_words(sandbox, kube, operator, container):
    sandbox.retag("example.com/app:1", to="rayproject/ray:2.55.0")
    # Without the health check, it is `ray start` that meets the head.
    inits = [shell("true", "wait-gcs-ready")] if container == "ray" else []
    worker = template(container={"image": "example.com/app:1"}, initContainers=inits)
    kube.create(ray_cluster(groups=[group(replicas=0, template=worker)]))
    kube.wait_ready()
    kube.scale(1)
    pod = next(iter(eventually(kube.workers)))
    eventually(lambda: "ersion mismatch" in kube.kubectl("logs", pod, "-c", container, check=False), 300)
    began = time.monotonic()
    message = kube.wait_reason("VersionSkew", seconds=DEADLINE_SECONDS)
    print(f"\nskew in {container}: {time.monotonic() - began:.1f} s: {message}")
    assert f"{container} of pod {pod}" in message and "2.55.0" in message and "2.61.0" in message
