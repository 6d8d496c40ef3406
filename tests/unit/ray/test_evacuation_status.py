"""What the condition NodeMaintenance says, and the next step that it gives."""

import re

import pytest

from tests.support.manifests import group, template
from tests.unit.ray.evacuation_harness import CORDON, SHARE, SPOT, TIMEOUT, Pool, one_cordoned
from tests.unit.ray.harness import condition
from trimtab.ray import labels


@pytest.mark.parametrize("pod_spec", [{"tolerations": [{"operator": "Exists"}]}, {"nodeName": "pinned"}])
def test_a_worker_that_is_not_drained_off_a_machine_that_goes_is_reported(pod_spec):
    pool = Pool(group(template=template(**pod_spec)))
    assert pool.mark(pool.old[0], sign=CORDON).report is None
    assert pool.mark(pool.old[0], sign=SPOT).report["reason"] == "NodeTerminating"
    assert f"Pod {pool.old[0]} will end" in pool.report["message"]
    assert "neither tolerate that taint nor set nodeName" in pool.report["message"]


def test_a_head_on_a_machine_that_goes_is_reported():
    pool = Pool()
    assert pool.mark(pool.head, sign=CORDON).report is None
    assert (pool.mark(pool.head, sign=SPOT).step(), pool.report["reason"]) == ([], "NodeTerminating")
    assert f"Head pod {pool.head} will end" in pool.report["message"]


@pytest.mark.parametrize("sign", [CORDON, SPOT])
def test_it_lasts_until_the_last_worker_has_left(sign):
    pool = Pool()
    victim = pool.old[0]
    pool.mark(victim, sign=sign).rest().start().rest()
    assert (pool.draining, pool.report["reason"]) == ([victim], "Evacuating")
    assert f"Pod {victim} leaves when idle, because node" in pool.report["message"]
    assert pool.finish_drains().rest().report is None


@pytest.mark.parametrize(
    ("annotations", "words"),
    [
        ({TIMEOUT: "0"}, f"{TIMEOUT} is 0"),
        ({TIMEOUT: "five"}, f"{TIMEOUT} has a bad value"),
        ({SHARE: "one"}, f"{SHARE} has a bad value"),
        ({"trimtab/drain-timout": "5m"}, f"{TIMEOUT} is misspelt"),
    ],
)
def test_an_annotation_that_is_no_consent_is_named(annotations, words):
    pool, _ = one_cordoned(annotations=annotations)
    assert words in pool.report["message"]


@pytest.mark.parametrize(
    ("marks", "target"),
    [
        ({}, "raycluster demo"),
        ({labels.ORIGIN_KIND: "RayService", labels.ORIGIN_NAME: "web"}, "rayservice web"),
        ({labels.ORIGIN_KIND: "RayJob", labels.ORIGIN_NAME: "job"}, "rayjob job"),
        ({labels.ORIGIN_KIND: "RayJob", labels.ORIGIN_NAME: "job", labels.CRON_JOB: "c"}, "raycronjob c"),
    ],
)
def test_the_command_annotates_the_object_that_the_user_wrote(marks, target):
    pool = Pool(annotations={}).mark()
    pool.cluster["metadata"]["labels"] = marks
    assert f"`kubectl annotate {target} -n team {TIMEOUT}=5m --overwrite`" in pool.report["message"]


def test_several_pods_are_plural():
    pool = Pool(group(replicas=2), {}).mark()
    names = r"\S+, \S+"
    assert re.search(f"Pods {names} go on taking work", pool.report["message"])
    pool.mark(sign=SPOT).rest()
    assert re.search(f"Pods {names} leave when idle", pool.report["message"])
    message = condition(pool.plan(), "WorkersDraining")["message"]
    assert re.search(f"draining pods {names}: ", message)
    assert "Each goes when it is idle" in message
