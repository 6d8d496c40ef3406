"""Which edits make pods outdated, and what each strategy does about that."""

from copy import deepcopy

import pytest

from tests.support.manifests import group, ray_cluster, template
from tests.unit.ray.harness import NOW, ClusterHarness, actions, condition, deleted, merged
from trimtab.model.meta import timestamp
from trimtab.planning.cause import Cause
from trimtab.planning.observed import Backoff
from trimtab.planning.plan import Delete, Recheck
from trimtab.ray.settings import Settings

STAMP, RECREATE_HASH = "trimtab/template-hash", "ray.io/upgrade-strategy-recreate-hash"
ROLLING, RECREATE = {"trimtab/update-strategy": "Rolling"}, {"type": "Recreate"}
NEW, NEWER = template("2.61.0-py311"), template("2.61.0-py312")
UNREADY = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
PULL_FAILS = {"name": "ray", "state": {"waiting": {"reason": "ImagePullBackOff", "message": "not found"}}}
NO_IMAGE = merged(UNREADY, {"status": {"phase": "Pending", "containerStatuses": [PULL_FAILS]}})
AUTOSCALED = {"enableInTreeAutoscaling": True}


def edit(harness, group=None, head=None, annotations=None, **spec):
    groups = harness.cluster["spec"]["workerGroupSpecs"]
    groups[0] = merged(groups[0], group or {})
    changes = {"metadata": {"annotations": annotations or {}}, "spec": {"headGroupSpec": head or {}, **spec}}
    harness.cluster = merged(harness.cluster, changes)
    return harness


def stamps(harness):
    """What the head, a worker and the whole cluster would be stamped with."""
    head, worker, *_ = (pod["metadata"]["annotations"] for pod in deepcopy(harness).settle().pods.values())
    return head[STAMP], worker[STAMP], head[RECREATE_HASH]


def up_to_date(harness):
    return condition(harness.plan(), "PodsUpToDate")


def step(harness):
    """Carries out one plan. Returns the pods that it deleted and the pods that it made."""
    decided, before = harness.plan(), set(harness.pods)
    for action in actions(decided):
        if not isinstance(action, Recheck):
            harness._apply(action)
    return deleted(decided), [name for name in harness.pods if name not in before]


def rolling(*groups, annotations=None, **spec):
    return ClusterHarness(
        ray_cluster(groups=list(groups), annotations=ROLLING | (annotations or {}), **spec)
    ).settle()


# Fingerprints.


def test_fingerprints_never_change():
    """If this fails, the release would restart every pod of every cluster that has an update strategy."""
    container = {"name": "ray", "image": "rayproject/ray:2.55.0", "resources": {"limits": {"cpu": "500m"}}}
    pod = {"template": {"spec": {"containers": [container]}}, "rayStartParams": {"port": "6380"}}
    spec = {
        "rayVersion": "2.55.0",
        "headGroupSpec": pod,
        "workerGroupSpecs": [{"groupName": "small", "replicas": 1, **pod}],
        "authOptions": {"mode": "token"},
        "autoscalerOptions": {"version": "v2"},
        **AUTOSCALED,
    }
    manifest = ray_cluster() | {"spec": spec}
    pinned = ("16addc9e9b484f77", "ecdfbe36d2127219", "610b8fd6c6e29bb0")
    assert (
        stamps(ClusterHarness(manifest))
        == stamps(ClusterHarness(manifest, Settings(cluster_domain="other")))
        == pinned
    )


def _go_spelling():
    container = {"resources": {"requests": {"cpu": 0.5}, "limits": {"memory": "2048Mi"}}, "env": []}
    return {"template": template(container=container), "rayStartParams": {}, "numOfHosts": 1, "priority": 0}


@pytest.mark.parametrize(
    ("base", "change", "changed"),
    [
        ({}, {"group": {"template": NEW}}, "worker cluster"),
        ({}, {"group": {"rayStartParams": {"num-cpus": "3"}}}, "worker cluster"),
        ({}, {"group": {"resources": {"disk": "1"}}}, "worker cluster"),
        ({}, {"group": {"labels": {"zone": "a"}}}, "worker cluster"),
        ({}, {"group": {"numOfHosts": 2}}, "worker cluster"),
        ({}, {"group": {"template": template(tolerations=[{"key": "kueue"}])}}, "worker"),
        ({}, {"head": {"template": template(schedulingGates=[{"name": "kueue"}])}}, "head"),
        ({}, {"head": {"template": NEW}}, "head cluster"),
        ({}, {"head": {"rayStartParams": {"port": "6380"}}}, "head worker cluster"),
        ({}, {"head": {"headService": {"metadata": {"name": "other"}}}}, "worker cluster"),
        ({}, {"head": {"serviceType": "NodePort"}}, "cluster"),
        ({}, {"rayVersion": "2.52.0"}, "head worker cluster"),
        ({}, {"authOptions": {"mode": "disabled"}}, "head worker cluster"),
        ({}, {"annotations": {"ray.io/overwrite-container-cmd": "true"}}, "head worker"),
        ({}, AUTOSCALED, "head cluster"),
        ({}, {"autoscalerOptions": {"image": "unused"}}, "cluster"),
        (AUTOSCALED, {"autoscalerOptions": {"version": "v2"}}, "head worker cluster"),
        (AUTOSCALED, {"autoscalerOptions": {"image": "other"}}, "head cluster"),
        (AUTOSCALED, {"autoscalerOptions": {"idleTimeoutSeconds": 5}}, "cluster"),
        ({}, {"gcsFaultToleranceOptions": {"redisAddress": "redis:6379"}}, "head worker cluster"),
        (
            {"gcsFaultToleranceOptions": {"redisAddress": "redis:6379"}},
            {"gcsFaultToleranceOptions": {"redisAddress": "other:6379"}},
            "head cluster",
        ),
        ({}, {"group": {"replicas": 5, "minReplicas": 1, "maxReplicas": 9}}, ""),
        ({}, {"group": {"scaleStrategy": {"workersToDelete": ["gone"]}}}, ""),
        ({}, {"suspend": False, "upgradeStrategy": RECREATE, "enableInTreeAutoscaling": False}, ""),
        ({}, {"annotations": ROLLING, "aFieldOfALaterCrd": "its default"}, ""),
        ({}, {"group": _go_spelling()}, ""),
        (
            {"head": {"template": template(container={"ports": [{"containerPort": 80}]})}},
            {"head": {"template": template(container={"ports": [{"containerPort": 80, "protocol": "TCP"}]})}},
            "",
        ),
    ],
)
def test_what_each_fingerprint_covers(base, change, changed):
    harness = edit(ClusterHarness(), **base)
    before, after = stamps(harness), stamps(edit(harness, **change))
    parts = zip(("head", "worker", "cluster"), before, after, strict=True)
    assert [name for name, old, new in parts if old != new] == changed.split()


def test_a_resized_pod_is_not_outdated():
    harness = rolling(group())
    harness.pods[harness.workers[0]]["spec"]["containers"] = [
        {"name": "ray", "resources": {"limits": {"cpu": 9}}}
    ]
    assert (actions(harness.plan()), up_to_date(harness)["status"]) == ([], "True")


def test_with_no_strategy_outdated_pods_are_only_reported():
    harness = edit(ClusterHarness().settle(), group={"template": NEW})
    assert (actions(harness.plan()), up_to_date(harness)["reason"]) == ([], "PodsOutdated")
    assert all(name in up_to_date(harness)["message"] for name in harness.workers)
    assert condition(harness.plan())["status"] == "True"


def test_a_cluster_that_a_job_made_cannot_have_an_upgrade_strategy():
    harness = ClusterHarness(ray_cluster(upgradeStrategy={"type": "None"}))
    harness.cluster["metadata"]["labels"] = {"ray.io/originated-from-crd": "RayJob"}
    assert condition(harness.plan())["message"].startswith("spec.upgradeStrategy: cannot")


# Recreate, and take-over.


def test_recreate_takes_the_workers_then_the_head_and_makes_nothing_meanwhile():
    harness = ClusterHarness(ray_cluster(upgradeStrategy=RECREATE)).settle()
    head, workers = harness.head, sorted(harness.workers)
    edit(harness, group={"template": NEW})
    assert up_to_date(harness)["reason"] == condition(harness.plan())["reason"] == "Recreating"
    assert actions(harness.plan(), Recheck)
    assert (step(harness), step(harness)) == ((workers, []), ([head], []))
    assert len(harness.settle().pods) == 3
    assert (harness.head != head, up_to_date(harness)["status"]) == (True, "True")


def test_recreate_lets_the_workers_stop_before_the_head_goes():
    harness = ClusterHarness(ray_cluster(upgradeStrategy=RECREATE)).settle()
    edit(harness, group={"template": NEW})
    for name in harness.workers:
        harness.terminate(name)
    harness.now -= 30
    assert (actions(harness.plan(), Delete), harness.plan().wake_at) == ([], harness.now + 30)
    harness.now += 30
    assert deleted(harness.plan()) == [harness.head]


def test_a_roll_takes_a_multi_host_replica_whole_and_then_makes_its_successor():
    harness = edit(rolling(group(replicas=2, numOfHosts=3)), group={"template": NEW})
    assert [tuple(map(len, step(harness))) for _ in range(4)] == [(3, 0), (0, 3)] * 2


def made_by_kuberay(**options):
    harness = ClusterHarness(ray_cluster(**options)).settle()
    for pod in harness.pods.values():
        pod["metadata"] = pod["metadata"] | {"annotations": {}}
    theirs = {RECREATE_HASH: "THEIRS", "ray.io/kuberay-version": "v1.5.0"}
    harness.edit_pod(harness.head, {"metadata": {"annotations": theirs}})
    return harness


either_strategy = pytest.mark.parametrize(
    "options", [{"annotations": ROLLING}, {"upgradeStrategy": RECREATE}]
)


@either_strategy
def test_kuberays_pods_are_kept_and_a_later_edit_reaches_them(options):
    harness = made_by_kuberay(**options)
    mirrored = [{"name": "ray", "image": "mirror.example:5000/ray:2.61.0@sha256:abc"}]
    harness.edit_pod(harness.workers[0], {"spec": {"containers": mirrored}})
    pods, workers = set(harness.pods), set(harness.workers)
    assert up_to_date(harness)["status"] == "True"
    assert set(harness.settle().pods) == pods
    assert harness.pods[harness.head]["metadata"]["annotations"]["ray.io/kuberay-version"] == "trimtab"
    assert not workers & set(edit(harness, group={"rayStartParams": {"num-cpus": "3"}}).settle().pods)


@either_strategy
def test_an_image_edited_during_the_take_over_is_not_hidden(options):
    harness = made_by_kuberay(**options)
    workers = set(harness.workers)
    assert not workers & set(edit(harness, group={"template": NEW}).settle().pods)


# Rolling.


@pytest.mark.parametrize(
    ("fields", "annotations", "pods_per_step"),
    [
        ({"replicas": 3}, {}, [1, 1, 1]),
        ({"replicas": 20}, {}, [1, *[2] * 9, 1]),
        ({"replicas": 6}, {"trimtab/update-max-unavailable": "3"}, [1, 3, 2]),
        ({"replicas": 4}, {"trimtab/update-max-unavailable": "100%"}, [1, 3]),
    ],
)
@pytest.mark.parametrize("spec", [{}, AUTOSCALED])
def test_a_roll_tries_one_replica_then_takes_a_few_at_a_time(fields, annotations, pods_per_step, spec):
    harness = rolling(group(**fields), group("other"), annotations=annotations, **spec)
    spared = {name for name in harness.pods if "small" not in name}
    assert up_to_date(edit(harness, group={"template": NEW}))["reason"] == "RollingUpdate"
    assert [tuple(map(len, step(harness))) for _ in pods_per_step] == [(n, n) for n in pods_per_step]
    assert (actions(harness.plan()), up_to_date(harness)["status"]) == ([], "True")
    assert spared < set(harness.pods)


@pytest.mark.parametrize(("way_out", "survivors"), [(template(), 2), (NEWER, 0)], ids=["revert", "fix"])
def test_a_failing_pod_halts_a_roll_until_the_spec_changes(way_out, survivors):
    harness = edit(rolling(group(replicas=3)), group={"template": NEW})
    before, (_, (canary,)) = set(harness.workers), step(harness)
    harness.edit_pod(canary, NO_IMAGE)
    assert (actions(harness.plan()), up_to_date(harness)["reason"]) == ([], "UpdateHalted")
    assert up_to_date(harness)["message"].startswith(f"Container ray of pod {canary}")
    harness.edit_pod(harness.workers[0], UNREADY)
    assert deleted(harness.plan()) == []  # It may recover, and its successor would not.
    harness.edit_pod(harness.workers[0], {"status": harness.pods[harness.workers[1]]["status"]})

    assert step(edit(harness, group={"template": way_out}))[0] == [canary]
    assert len(before & set(harness.settle().workers)) == survivors


def test_a_refused_pod_halts_a_roll():
    harness = edit(rolling(group()), group={"template": NEW})
    (canary,) = step(harness)[1]
    stamp = harness.pods.pop(canary)["metadata"]["annotations"][STAMP]
    harness.backoffs["create/workers/small"] = Backoff(
        Cause("QuotaExceeded", "No room."), 1, NOW, NOW + 1, stamp
    )
    assert (deleted(harness.plan()), up_to_date(harness)["message"][:8]) == ([], "No room.")


def test_a_new_pod_that_has_crashed_must_stay_ready_for_a_while():
    harness = edit(rolling(group()), group={"template": NEW})
    (canary,) = step(harness)[1]
    harness.pods[canary]["status"]["containerStatuses"][0]["restartCount"] = 1
    assert (deleted(harness.plan()), harness.plan().wake_at) == ([], harness.now + 60)
    harness.now += 60
    assert len(deleted(harness.plan())) == 1


@pytest.mark.parametrize("obstacle", ["head unready", "other Ray", "surplus", "silent node"])
def test_a_roll_does_not_start(obstacle):
    harness = edit(rolling(group(), **AUTOSCALED), group={"template": NEW})
    match obstacle:
        case "head unready":
            harness.edit_pod(harness.head, UNREADY)
        case "other Ray":
            edit(harness, group={"template": template("2.62.0")})
        case "surplus":
            edit(harness, group={"replicas": 1})
        case "silent node":
            harness.silence(harness.workers[0], 1)
    assert deleted(harness.plan()) == []


def test_a_roll_leaves_a_running_head_alone_and_replaces_one_that_cannot_start():
    harness = edit(rolling(group()), head={"template": NEW})
    assert (actions(harness.plan()), up_to_date(harness)["reason"]) == ([], "HeadOutdated")
    harness.edit_pod(harness.head, NO_IMAGE | {"metadata": {"creationTimestamp": timestamp(NOW)}})
    assert deleted(harness.plan()) == [harness.head]
    assert harness.head in [check.key.name for check in actions(harness.plan(), Recheck)]


def test_a_roll_keeps_a_broken_head_that_may_have_no_successor():
    harness = edit(rolling(group()), head={"template": NEW})
    harness.cluster["metadata"]["annotations"]["ray.io/disable-provisioned-head-restart"] = "true"
    harness.edit_pod(harness.head, NO_IMAGE | {"metadata": {"creationTimestamp": timestamp(NOW)}})
    assert deleted(harness.plan()) == []
