"""The sandbox with real kubelets."""

import re
import subprocess
import urllib.request
from collections.abc import Iterator
from typing import Any

import pytest

from tests.support.kubectl import Kubectl, pod, start
from tests.support.waiting import eventually
from trimtab.sandbox import Options, Sandbox

WEB = {"command": ["sh", "-c", "echo hello >/tmp/index.html; echo serving; httpd -f -p 8080 -h /tmp"]}
IDLE = {"command": ["sleep", "1000"]}


@pytest.fixture(scope="module")
def box(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Sandbox]:
    tools = tmp_path_factory.mktemp("tools")
    (tools / "entrypoint").write_text('#!/bin/sh\necho "tool says $1"\n')
    (tools / "entrypoint").chmod(0o755)
    with start(
        tmp_path_factory.mktemp("sandbox"), Options(nodes=2, images={"example.test/my/tool": tools})
    ) as box:
        if box.simulated:
            pytest.skip(f"this host forbids namespaces: {box.fallback_reason}")
        Kubectl(box).create(
            pod("web", container=WEB, nodeName="node1"),
            pod("client", container=IDLE, nodeName="node2"),
            service("web", 8080),
        )
        yield box


@pytest.fixture
def kubectl(box: Sandbox) -> Kubectl:
    return Kubectl(box)


def service(name: str, port: int) -> dict[str, Any]:
    return {
        "kind": "Service",
        "metadata": {"name": name},
        "spec": {"selector": {"app": name}, "ports": [{"port": port}]},
    }


def fetch(box: Sandbox, host: str) -> str:
    command = box.command(["wget", "-qO-", "--timeout=1", "--tries=1", f"http://{host}:8080"])
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def container_status(kubectl: Kubectl, name: str) -> Any:
    return kubectl.get(f"pod/{name}")["status"].get("containerStatuses", [{"state": {}}])[0]


def output_of(kubectl: Kubectl, name: str) -> str:
    eventually(lambda: "terminated" in container_status(kubectl, name)["state"], 300)
    return kubectl("logs", name)


def test_services_are_reached_by_name_from_pods_and_from_commands(box: Sandbox, kubectl: Kubectl) -> None:
    kubectl.ready("pod/client")
    eventually(lambda: fetch(box, "web.default.svc") == "hello")
    eventually(
        lambda: kubectl.attempt("exec", "client", "--", "wget", "-qO-", "-T2", "web:8080").stdout == "hello\n"
    )


def test_logs_proxy_and_port_forward_work_from_the_host(box: Sandbox, kubectl: Kubectl) -> None:
    address = kubectl.ready("pod/web")["status"]["podIP"]
    eventually(lambda: fetch(box, address))
    assert kubectl("logs", "web") == "serving"
    assert kubectl("get", "--raw", "/api/v1/namespaces/default/pods/web:8080/proxy/") == "hello"
    with subprocess.Popen(
        [*kubectl.argv, "port-forward", "web", ":8080"], stdout=subprocess.PIPE, text=True
    ) as tunnel:
        try:
            assert tunnel.stdout
            local = re.findall(r"127\.0\.0\.1:\d+", tunnel.stdout.readline())[0]
            assert urllib.request.urlopen(f"http://{local}").read() == b"hello\n"
        finally:
            tunnel.kill()


def test_ray_is_the_version_asked_for_and_runs_as_in_the_real_image(kubectl: Kubectl) -> None:
    script = {"command": ["bash", "-lc", "ray --version; id -u; touch ~/mine && pwd; command -v wget"]}
    kubectl.create(pod("ray", "rayproject/ray:2.61.0-py311", script, restartPolicy="Never"))
    assert output_of(kubectl, "ray").splitlines() == [
        "ray, version 2.61.0",
        "1000",
        "/home/ray",
        "/usr/bin/wget",
    ]


def test_redis_answers_other_pods(kubectl: Kubectl) -> None:
    kubectl.create(pod("redis", "redis:7.4.0", {"args": ["--port", "6380"]}), service("redis", 6380))
    kubectl.ready("pod/redis", 300)
    ping = ("exec", "redis", "--", "redis-cli", "-h", "redis", "-p", "6380", "ping")
    eventually(lambda: kubectl.attempt(*ping).stdout == "PONG\n")


@pytest.mark.parametrize("image", ["nginx", "rayproject/ray:latest", "rayproject/ray:0.0.99"])
def test_an_unknown_image_is_a_pull_error(kubectl: Kubectl, image: str) -> None:
    name = re.sub(r"\W", "-", image)
    kubectl.create(pod(name, image))
    waiting = eventually(lambda: container_status(kubectl, name)["state"].get("waiting", {}).get("message"))
    assert "not found" in waiting


def test_a_folder_is_an_image_and_retagging_changes_its_digest(box: Sandbox, kubectl: Kubectl) -> None:
    def run(name: str) -> str:
        container = {"args": [name], "imagePullPolicy": "Always"}
        kubectl.create(pod(name, "example.test/my/tool:1", container, restartPolicy="Never"))
        assert output_of(kubectl, name) == f"tool says {name}"
        return str(container_status(kubectl, name)["imageID"])

    before = run("before")
    box.retag("example.test/my/tool:1")
    assert run("after") != before


@pytest.mark.slow
def test_a_volume_outlives_its_pod_and_goes_with_its_claim(kubectl: Kubectl) -> None:
    request = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    kubectl.create({"kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": request})
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    for name, expected in (("first", "first"), ("second", "first\nsecond")):
        container = {
            "command": ["sh", "-c", f"echo {name} >>/mnt/seen; cat /mnt/seen"],
            "volumeMounts": [{"name": "data", "mountPath": "/mnt"}],
            "securityContext": {"runAsUser": 1000},
        }
        kubectl.create(pod(name, container=container, volumes=volumes, restartPolicy="Never"))
        assert output_of(kubectl, name) == expected
        kubectl("delete", "pod", name)
    kubectl("delete", "pvc", "data")
    eventually(lambda: not kubectl.get("pv")["items"])


def test_a_cut_node_is_unreachable_until_mended(box: Sandbox, kubectl: Kubectl) -> None:
    address = kubectl.ready("pod/web")["status"]["podIP"]
    eventually(lambda: fetch(box, address))
    box.cut("node1")
    assert fetch(box, address) == ""
    box.mend("node1")
    eventually(lambda: fetch(box, address) == "hello")


def test_containers_outlive_their_kubelet_which_registers_again(box: Sandbox, kubectl: Kubectl) -> None:
    address = kubectl.ready("pod/web")["status"]["podIP"]
    box.stop_kubelet("node1")
    assert kubectl.attempt("logs", "web").returncode != 0
    eventually(lambda: fetch(box, address) == "hello")
    kubectl("delete", "node", "node1")
    box.start_kubelet("node1")
    eventually(lambda: kubectl.attempt("logs", "web").stdout == "serving\n")
    kubectl.ready("node/node1")


@pytest.mark.slow
@pytest.mark.parametrize("version", ["2.61.0", "2.55.0", "2.52.0", "2.46.0"])
def test_each_ray_starts_a_head_and_serves(kubectl: Kubectl, version: str) -> None:
    program = (
        "import ray; from ray import serve; ray.init('auto');"
        "handle = serve.run(serve.deployment(name='version')(lambda: ray.__version__).bind());"
        "print('served', handle.remote().result())"
    )
    container = {
        "command": ["bash", "-c", 'ray start --head --num-cpus=2 && python -c "$0"', program],
        "env": [{"name": "RAY_AUTH_MODE", "value": "disabled"}],
    }
    name = f"head-{version.replace('.', '-')}"
    kubectl.create(pod(name, f"rayproject/ray:{version}", container, restartPolicy="Never"))
    assert f"served {version}" in output_of(kubectl, name)
