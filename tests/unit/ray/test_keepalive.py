"""The gRPC keepalives that new pods get."""

import json
import shlex

import pytest

from tests.support.manifests import group, ray_cluster, template
from tests.unit.ray.harness import ClusterHarness, env
from trimtab.ray.settings import Failover, PodDefaults, Settings

PERIOD, TIMEOUT = "grpc_client_keepalive_time_ms", "grpc_client_keepalive_timeout_ms"
REDIS = {"gcsFaultToleranceOptions": {"redisAddress": "redis:6379"}}


def with_env(**values):
    return template(container={"env": [{"name": f"RAY_{k}", "value": v} for k, v in values.items()]})


def values(harness, pod):
    """What Ray in that pod ends up with. On the head, the system config overrides the variables."""
    variables = env(harness.pods[pod]["spec"]["containers"][0])
    config = (system_config(harness) if pod == harness.head else None) or {}
    return tuple(
        str(config[each]) if each in config else variables.get(f"RAY_{each}") for each in (PERIOD, TIMEOUT)
    )


def everywhere(harness):
    return {values(harness, pod) for pod in harness.pods}


def system_config(harness):
    start = env(harness.pods[harness.head]["spec"]["containers"][0])["KUBERAY_GEN_RAY_START_CMD"]
    flags = [word.partition("=")[2] for word in shlex.split(start) if word.startswith("--system-config")]
    return json.loads(flags[0]) if flags else None


def as_made_by(harness, operator):
    """Leaves the pods with the annotations that KubeRay or the first release would have given them."""
    gone = ["trimtab/keepalive", *(["trimtab/head-generation"] if operator == "kuberay" else [])]
    for pod in harness.pods:
        harness.edit_pod(pod, {"metadata": {"annotations": dict.fromkeys(gone)}})


def replace(harness, pod):
    before = set(harness.pods)
    del harness.pods[pod]
    return set(harness.settle().pods) - (before - {pod})


@pytest.mark.parametrize(
    ("annotations", "flag", "period", "timeout"),
    [
        ({}, Failover.DEFAULT, 15000, 60000),
        ({}, Failover.FAST, 3000, 10000),
        ({"trimtab/failover": "fast"}, Failover.DEFAULT, 3000, 10000),
        ({"trimtab/failover": "default"}, Failover.FAST, 15000, 60000),
        ({"trimtab/node-loss-grace": "2m"}, Failover.FAST, 15000, 60000),
    ],
)
def test_every_pod_has_them_and_the_head_hands_them_to_whatever_joins(annotations, flag, period, timeout):
    harness = ClusterHarness(ray_cluster(annotations=annotations), Settings(failover=flag)).settle()
    assert everywhere(harness) == {(str(period), str(timeout))}
    assert system_config(harness) == {PERIOD: period, TIMEOUT: timeout}
    assert f"RAY_{PERIOD}" not in env(harness.pods[harness.head]["spec"]["containers"][0])


def test_a_period_in_one_template_is_given_to_all_pods():
    harness = ClusterHarness(ray_cluster(groups=[group(template=with_env(**{PERIOD: "20000"}))])).settle()
    assert everywhere(harness) == {("20000", "60000")}
    assert system_config(harness) == {TIMEOUT: 60000}


def test_a_timeout_in_a_template_wins_there_and_is_not_overridden_by_the_head():
    harness = ClusterHarness(ray_cluster(groups=[group(template=with_env(**{TIMEOUT: "99000"}))])).settle()
    assert values(harness, harness.workers[0]) == ("15000", "99000")
    assert system_config(harness) == {PERIOD: 15000}


def test_the_operators_own_default_wins():
    defaults = PodDefaults(default_container_envs=({"name": f"RAY_{PERIOD}", "value": "30000"},))
    harness = ClusterHarness(settings=Settings(pod_defaults=defaults)).settle()
    assert everywhere(harness) == {("30000", "60000")}


@pytest.mark.parametrize(
    "container",
    [
        {"env": [{"name": f"RAY_{PERIOD}", "valueFrom": {"configMapKeyRef": {"name": "c", "key": "k"}}}]},
        {"args": [f"export RAY_{PERIOD}=$PINGS"]},
    ],
)
def test_a_period_that_we_cannot_read_turns_ours_off(container):
    harness = ClusterHarness(ray_cluster(groups=[group(template=template(container=container))])).settle()
    assert values(harness, harness.head) == (None, None)
    assert system_config(harness) is None


def test_the_users_system_config_is_kept():
    flag = shlex.quote(json.dumps({"task_retry_delay_ms": 7, PERIOD: 17000}))
    harness = ClusterHarness(ray_cluster(head={"rayStartParams": {"system-config": flag}})).settle()
    assert system_config(harness) == {"task_retry_delay_ms": 7, PERIOD: 17000, TIMEOUT: 60000}
    assert everywhere(harness) == {("17000", "60000")}


@pytest.mark.parametrize("flag", ['"$CONFIG"', """'{"a": "$(FOLDER)"}'""", "'{", "[]"])
def test_a_system_config_that_we_cannot_read_is_left_as_written(flag):
    harness = ClusterHarness(ray_cluster(head={"rayStartParams": {"system-config": flag}})).settle()
    assert harness.pods[harness.head]["spec"]["containers"][0]["args"][0].endswith(f"--system-config={flag}")


def test_a_command_that_runs_ours_from_a_variable_gets_no_quoted_flag():
    harness = ClusterHarness(ray_cluster(annotations={"ray.io/overwrite-container-cmd": "true"})).settle()
    assert system_config(harness) is None
    assert everywhere(harness) == {("15000", "60000")}


@pytest.mark.parametrize(
    ("threshold", "expected"),
    [("6", (None, None)), ("2", ("15000", "60000")), ("100", (None, None)), ("$(MANY)", (None, None))],
)
def test_callers_wait_at_least_as_long_as_the_gcs_does(threshold, expected):
    head = {"template": with_env(health_check_failure_threshold=threshold)}
    assert everywhere(ClusterHarness(ray_cluster(head=head)).settle()) == {expected}


@pytest.mark.parametrize(
    ("spec", "operator", "expected"),
    [
        ({}, "release", (None, None)),
        ({}, "kuberay", (None, None)),
        (REDIS, "release", ("10000", "10000")),
        (REDIS, "kuberay", (None, None)),
    ],
)
def test_a_new_worker_pings_no_faster_than_the_old_pods_allow(spec, operator, expected):
    harness = ClusterHarness(ray_cluster(**spec)).settle()
    as_made_by(harness, operator)
    before = set(harness.pods)
    assert set(harness.settle().pods) == before
    (new,) = replace(harness, harness.workers[0])
    assert values(harness, new) == expected


@pytest.mark.parametrize(
    ("spec", "operator", "expected"),
    [
        ({}, "release", ("15000", "60000")),
        (REDIS, "release", ("10000", "60000")),
        (REDIS, "kuberay", (None, None)),
    ],
)
def test_a_new_head_suits_the_workers_that_outlive_the_old_one(spec, operator, expected):
    harness = ClusterHarness(ray_cluster(**spec)).settle()
    as_made_by(harness, operator)
    assert {values(harness, pod) for pod in replace(harness, harness.head)} == {expected}


def give_the_head_rays_period(harness):
    harness.cluster["spec"]["headGroupSpec"]["template"] = with_env(**{PERIOD: "300000"})


def test_an_edited_period_waits_while_workers_with_the_old_one_stay():
    harness = ClusterHarness(ray_cluster(**REDIS)).settle()
    give_the_head_rays_period(harness)
    replace(harness, harness.head)
    replace(harness, harness.workers[0])
    assert everywhere(harness) == {("15000", "60000")}


def test_workers_follow_what_the_head_really_has():
    harness = ClusterHarness(ray_cluster(head={"rayStartParams": {"system-config": "$CONFIG"}}, **REDIS))
    give_the_head_rays_period(harness.settle())
    replace(harness, harness.head)
    (new,) = replace(harness, harness.workers[0])
    assert values(harness, new)[0] == "300000"


GPU = {"resources": {"limits": {"nvidia.com/gpu": "1"}}}


@pytest.mark.parametrize(
    ("kind", "ray", "container", "period"),
    [
        ("RayService", "2.61.0", GPU, None),
        ("RayService", "nightly", {"resources": {"limits": {"google.com/tpu": "4"}}}, None),
        ("RayCluster", "2.61.0", {"image": "rayproject/ray-llm:2.61.0"}, None),
        ("RayCluster", "2.61.0", {"env": [{"name": "RAY_SERVE_THROUGHPUT_OPTIMIZED", "value": "1"}]}, None),
        ("RayService", "2.55.0", GPU, "15000"),
        ("RayService", "2.61.0", {}, "15000"),
        ("RayJob", "2.61.0", GPU, "15000"),
        ("RayService", "2.61.0", GPU | {"env": [{"name": f"RAY_{PERIOD}", "value": "7000"}]}, "7000"),
    ],
)
def test_no_pings_where_they_could_fail_serves_requests(kind, ray, container, period):
    manifest = ray_cluster(ray=ray, groups=[group(template=template(ray, container))])
    manifest["metadata"]["labels"] = {"ray.io/originated-from-crd": kind}
    assert {each[0] for each in everywhere(ClusterHarness(manifest).settle())} == {period}


def test_a_ray_that_may_lack_the_options_gets_none():
    assert everywhere(ClusterHarness(ray_cluster(ray="2.2.0")).settle()) == {(None, None)}
