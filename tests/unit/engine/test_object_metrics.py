import msgspec
from prometheus_client import generate_latest

from trimtab.client.catalogue import catalogue
from trimtab.engine.metrics import Metrics, Outages
from trimtab.kube.store import Store
from trimtab.model.core import Custom, CustomMeta
from trimtab.ray.settings import Settings


def subject(reason="", generation=1, seen=None, **status):
    ready = {
        "type": "Ready",
        "status": str(not reason),
        "reason": reason,
        "observedGeneration": seen or generation,
    }
    meta = CustomMeta("demo", "team", "u", "5", generation)
    return Custom(meta, status=msgspec.Raw(msgspec.json.encode({"conditions": [ready]} | status)))


def healed(*states):
    """One state a second."""
    found, now = [], 0
    outages = Outages(lambda: now, lambda *outage: found.append(outage))
    for now in range(1, len(states)):
        outages.notice(states[now - 1], states[now])
    return found


def test_a_repair_counts_for_its_first_real_cause_and_its_whole_length():
    reasons = ("", "PodsStarting", "NodeLost", "PodsStarting", "")
    assert healed(*map(subject, reasons)) == [("NodeLost", 3)]


def test_a_start_and_an_edit_are_no_repairs():
    assert healed(subject("PodsStarting"), subject()) == []
    assert healed(subject(), subject("", 2, seen=1), subject("PodsStarting", 2), subject("", 2)) == []


def test_only_the_leader_reports_on_objects():
    metrics, leading = Metrics(), [True]
    ended = {
        "jobDeploymentStatus": "Failed",
        "failed": 3,
        "startTime": "2026-01-01T00:00:00Z",
        "endTime": "2026-01-01T00:01:00Z",
    }
    for entry in catalogue(Settings(kuberay_metrics=True)):
        store = Store()
        store.learn(subject("CrashLoop", **ended))
        metrics.objects.kinds.append((entry.kind, store, lambda _: leading[0]))
    text, identity = generate_latest(metrics.registry).decode(), 'name="demo",namespace="team"'
    assert f'kuberay_cluster_info{{{identity},owner_kind="None",uid="u"}} 1.0' in text
    assert f'kuberay_service_condition_ready{{condition="false",{identity},uid="u"}} 1.0' in text
    assert (
        f'duration_seconds{{job_deployment_status="Failed",{identity},retry_count="2",uid="u"}} 60.0' in text
    )
    assert (
        f'trimtab_unmet_condition{{condition="Ready",kind="RayCluster",{identity},reason="CrashLoop"}} 1.0'
        in text
    )
    leading[0] = False
    assert "demo" not in generate_latest(metrics.registry).decode()


def test_a_namesake_is_not_a_repair():
    namesake = CustomMeta("demo", "team", "v", "6", 1)
    states = (msgspec.structs.replace(subject(each), metadata=namesake) for each in ("PodsStarting", ""))
    assert healed(subject(), *states) == []


def test_an_odd_status_does_not_cost_the_scrape():
    metrics, store = Metrics(), Store()
    odd = {"conditions": [{"type": "Ready", "status": "False"}], "startTime": "2026-01-01t00:00:00z"}
    store.learn(subject(**odd))
    for entry in catalogue(Settings(kuberay_metrics=True)):
        metrics.objects.kinds.append((entry.kind, store, lambda _: True))
    text = generate_latest(metrics.registry).decode()
    assert 'kind="RayJob",name="demo",namespace="team",reason=""} 1.0' in text
    assert "kuberay_service_info{" in text


def test_a_wait_that_says_more_than_that_pods_are_starting_names_the_repair():
    assert healed(*map(subject, ("", "PodsStarting", "HeadStopping", "PodsStarting", ""))) == [
        ("HeadStopping", 3)
    ]
