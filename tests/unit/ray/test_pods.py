"""What goes into a pod."""

import shlex

import pytest

from tests.support.manifests import group, ray_cluster, template
from tests.unit.ray.harness import ClusterHarness, created, env
from trimtab.ray.settings import Settings


def head_and_worker(manifest, settings=None):
    head, worker, *_ = created(ClusterHarness(manifest, settings).plan())
    return head, worker


def worker(container=None, **fields):
    return head_and_worker(ray_cluster(groups=[group(template=template(container=container), **fields)]))[1]


def ray(pod):
    return pod["spec"]["containers"][0]


def flags(pod):
    """As the shell would hand them to Ray."""
    words = shlex.split(env(ray(pod))["KUBERAY_GEN_RAY_START_CMD"])[2:]
    return {name: value for name, _, value in (word.removeprefix("--").partition("=") for word in words)}


def test_the_commands_start_ray_even_if_the_file_limit_cannot_be_raised():
    head, worker = head_and_worker(ray_cluster(), Settings(cluster_domain="corp"))
    assert ray(head)["args"] == [
        "ulimit -n ${RAY_START_ULIMIT_OPEN_FILES:-65536}; ray start --head --block "
        "--dashboard-agent-listen-port=52365 --dashboard-host=0.0.0.0 --memory=2147483648 "
        "--metrics-export-port=8080 --num-cpus=1 --system-config="
        """'{"grpc_client_keepalive_time_ms":15000,"grpc_client_keepalive_timeout_ms":60000}'"""
    ]
    assert flags(worker)["address"] == env(ray(worker))["RAY_ADDRESS"] == "demo-head-svc.team.svc.corp:6379"


@pytest.mark.parametrize(
    ("resources", "expected"),
    [
        ({}, {"num-cpus": None, "memory": None, "num-gpus": None}),
        ({"requests": {"cpu": "1500m", "memory": "1Gi"}}, {"num-cpus": "2", "memory": None}),
        (
            {"limits": {"cpu": 4, "memory": "1G"}, "requests": {"cpu": 1}},
            {"num-cpus": "4", "memory": "1000000000"},
        ),
        ({"limits": {"cpu": 0.1, "memory": "1.5Gi"}}, {"num-cpus": "1", "memory": "1610612736"}),
        ({"limits": {"amd.com/gpu": "0", "nvidia.com/gpu": "2"}}, {"num-gpus": "2"}),
        ({"limits": {"nvidia.com/mig-1g.5gb": 3}}, {"num-gpus": "3"}),
        ({"limits": {"google.com/tpu": "4"}}, {"resources": '{"TPU":4}'}),
        ({"limits": {"aws.amazon.com/neuroncore": 2}}, {"resources": '{"neuron_cores":2}'}),
    ],
)
def test_ray_resources_follow_from_the_containers(resources, expected):
    found = flags(worker({"resources": resources}))
    assert {name: found.get(name) for name in expected} == expected


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({"num-cpus": "0"}, {"num-cpus": "0"}),
        ({"verbose": "True", "no-redirect-output": "false"}, {"verbose": "", "no-redirect-output": None}),
        ({"include-dashboard": "false"}, {"include-dashboard": "false"}),
        ({"block": "false"}, {"block": ""}),
        ({"resources": '"{\\"a\\": 1}"'}, {"resources": '{"TPU":4,"a":1}'}),
        ({"resources": "'{\"TPU\": 8}'"}, {"resources": '{"TPU": 8}'}),
    ],
)
def test_the_users_flags(params, expected):
    found = flags(worker({"resources": {"limits": {"cpu": 2, "google.com/tpu": 4}}}, rayStartParams=params))
    assert {name: found.get(name) for name in expected} == expected


def test_group_resources_and_labels_reach_ray_as_text():
    pod = worker(resources={"CPU": "3", "GPU": "1", "it's $(odd)": "500m"}, labels={"zone": "b", "tier": "a"})
    expected = {
        "num-cpus": "3",
        "num-gpus": "1",
        "resources": '{"it\'s $(odd)":0.5}',
        "labels": "tier=a,zone=b",
    }
    assert flags(pod).items() >= expected.items()
    assert pod["metadata"]["labels"]["zone"] == "b"


def test_the_users_command_runs_first_unless_it_starts_ray_itself():
    assert ray(worker({"command": ["echo"], "args": ["hi"]}))["args"][0].startswith("echo hi && ulimit")
    assert ray(worker({"args": ["ray start --block"]}))["args"] == ["ray start --block"]
    manifest = ray_cluster(annotations={"ray.io/overwrite-container-cmd": "true"})
    assert "args" not in ray(head_and_worker(manifest)[0])


def test_the_template_passes_through_with_fields_that_we_do_not_know():
    own = template(
        container={"env": [{"name": "RAY_PORT", "value": "1"}], "livenessProbe": {"grpc": {"port": 1}}},
        metadata={"labels": {"ray.io/cluster": "other", "app.kubernetes.io/name": "mine"}},
        fieldOfTheFuture={"a": [1]},
    )
    pod = head_and_worker(ray_cluster(groups=[group(template=own)]))[1]
    assert pod["spec"]["fieldOfTheFuture"] == {"a": [1]}
    assert env(ray(pod))["RAY_PORT"] == "1"
    assert ray(pod)["livenessProbe"] == {"grpc": {"port": 1}}
    labels = pod["metadata"]["labels"]
    assert (labels["ray.io/cluster"], labels["app.kubernetes.io/name"]) == ("demo", "mine")


def test_shared_memory_is_as_large_as_the_container_unless_the_user_provides_it():
    assert worker()["spec"]["volumes"] == [
        {"name": "shared-mem", "emptyDir": {"medium": "Memory", "sizeLimit": "2Gi"}}
    ]
    assert "volumes" not in worker({"volumeMounts": [{"name": "own", "mountPath": "/dev/shm"}]})["spec"]
    assert "volumes" not in worker(rayStartParams={"plasma-directory": "/tmp"})["spec"]


@pytest.mark.parametrize(
    ("declared", "image", "style"),
    [
        ("2.53.0", "2.53.0", "httpGet"),
        ("2.52.0", "2.52.0", "exec"),
        ("2.55.0", "2.46.0", "exec"),
        ("", "2.61.0", "exec"),
    ],
)
def test_probes_use_the_single_route_only_where_ray_has_it(declared, image, style):
    head, _ = head_and_worker(ray_cluster(ray=image, rayVersion=declared))
    assert style in ray(head)["readinessProbe"]


def test_a_worker_waits_for_the_head_on_its_port_and_with_its_token():
    head, worker = head_and_worker(ray_cluster(head={"rayStartParams": {"port": "7000"}}))
    (wait,) = worker["spec"]["initContainers"]
    assert "ray health-check --address demo-head-svc.team.svc.cluster.local:7000" in wait["args"][0]
    assert env(wait)["RAY_AUTH_TOKEN"] == env(ray(head))["RAY_AUTH_TOKEN"]


def test_a_moved_metrics_port_is_followed():
    decided = ClusterHarness(ray_cluster(head={"rayStartParams": {"metrics-export-port": "9090"}})).plan()
    assert ray(created(decided)[0])["ports"] == [{"name": "metrics", "containerPort": 9090}]
    assert {port["name"]: port["port"] for port in created(decided, "Service")[0]["spec"]["ports"]}[
        "metrics"
    ] == 9090
