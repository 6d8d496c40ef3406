"""RayServices on real Ray Serve, under steady load."""

import copy
import re

import pytest

from tests.support.greeter import HEAD, IMAGE, URL, Greeter
from tests.support.load import Load
from tests.support.tally import Tally
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

ALONE = "--enable-leader-election=false"
STAGES = (
    "goes on trial",
    "Created RayCluster",
    "it has the Serve config",
    "takes over",
    "it has been replaced, and goes at",
)


def test_no_request_fails_through_an_update_and_an_upgrade_whose_operator_keeps_dying(kube, start_operator):
    operator, greeter = start_operator(ALONE), Greeter(kube)
    greeter.spec["rayClusterDeletionDelaySeconds"] = 0
    old = greeter.start()
    load = Load(kube, URL)
    greeter.edit({"serveConfigV2": greeter.config("Hello", "Hi")})
    load.wait_for(f"Hi from {old}")
    greeter.wait("UpToDate", "UpToDate")
    token = kube.get("secrets", old)["data"]

    operator.kill()
    greeter.edit({IMAGE: "rayproject/ray:2.61.0-py311"})
    processes = []
    for stage in STAGES:
        processes.append(start_operator(ALONE))
        # An earlier process may have got this far before it could be killed.
        eventually(lambda stage=stage: any(each.logged(stage) for each in processes), 240, every=0.01)
        processes[-1].kill()
    # Begun while no operator runs, so that it is certainly in flight when the old cluster's time is up.
    stream = Load(kube, f"http://{old}-head-svc:8000/?seconds=60", "stream", requests=1)
    eventually(lambda: len(stream.lines()) > 15, every=1)
    start_operator(ALONE)
    load.wait_for(f"Hi from {(new := greeter.cluster())}")
    eventually(lambda: kube.get("rayclusters", old) is None, 120)

    assert stream.answers() == {f"Hi from {old}": 60, "DONE": 1}
    assert set(load.answers()) == {f"Hello from {old}", f"Hi from {old}", f"Hi from {new}"}
    assert kube.get("rayclusters", new)["spec"]["authOptions"] == {"secretName": old}
    assert kube.get("secrets", old)["data"] == token
    greeter.wait("UpToDate", "UpToDate")


@pytest.mark.claim("An upgrade is bad")
def test_bad_changes_leave_it_serving_and_say_why(kube, operator):
    greeter = Greeter(kube)
    good = greeter.start()
    load, original = Load(kube, URL), copy.deepcopy(greeter.spec)
    unimportable = greeter.config("greeter:app", "greetr:app")

    def attempt(changes, reason, text):
        greeter.edit(original | changes)
        greeter.wait("UpToDate", reason, text)
        greeter.wait("Ready", "NonZeroServeEndpoints", text)

    attempt(
        {"serveConfigV2": greeter.config("name: Greeter", "name: [Greeter")}, "InvalidServeConfig", "line 6"
    )
    attempt(
        {"serveConfigV2": greeter.config("num_cpus: 0.1", "num_cpus: few")}, "ServeConfigRefused", "num_cpus"
    )
    attempt({"serveConfigV2": unimportable}, "DeployFailed", "No module named 'greetr'")
    attempt({}, "UpToDate", "")
    attempt({IMAGE: "rayproject/rey:2.61.0"}, "ImagePullFailed", "rayproject/rey")
    attempt({f"{HEAD}/rayStartParams": {"num-cpu": "1"}}, "CrashLoop", "No such option: --num-cpu")
    upgrade = {IMAGE: "rayproject/ray:2.61.0-py311", "serveConfigV2": unimportable}
    attempt(upgrade, "DeployFailed", "No module named 'greetr'")

    greeter.annotate("trimtab/progress-deadline", "5s")
    eventually(lambda: [each["metadata"]["name"] for each in kube.list("rayclusters")] == [good])
    greeter.wait("UpToDate", "DeployFailed", "No module named 'greetr'")
    explained = kube.trimtab("explain", "rayservice/greeter")
    assert re.search(r"Warning: DeployFailed\n.*given up.*No module named 'greetr'", explained), explained
    greeter.annotate("trimtab/retry", "1")
    eventually(lambda: greeter.cluster("pending"))
    assert set(load.answers()) == {f"Hello from {good}"}


def test_with_fault_tolerance_workers_answer_while_the_head_is_replaced(kube, operator):
    Tally(kube)  # Any Redis will do.
    greeter = Greeter(kube)
    cluster = greeter.spec["rayClusterConfig"]
    head = cluster["headGroupSpec"]
    cluster["workerGroupSpecs"] = [{"groupName": "serve", "replicas": 1, "template": head["template"]}]
    cluster["gcsFaultToleranceOptions"] = {"redisAddress": "tally:6379"}
    head["rayStartParams"] = {"num-cpus": "0"}
    greeter.spec["excludeHeadPodFromServeSvc"] = True
    name = greeter.start()
    load, workers, first = Load(kube, URL), set(kube.workers(name)), kube.head(name)

    kube.delete("pods", first)
    eventually(lambda: kube.head(name) != first)
    kube.kubectl("wait", "--for=condition=Ready", f"pod/{kube.head(name)}", "--timeout=180s")
    during = len(load.lines())
    greeter.edit({"serveConfigV2": greeter.config("Hello", "Hi")})
    load.wait_for(f"Hi from {name}")
    assert load.answers()[f"Hello from {name}"] >= during > 20
    assert set(kube.workers(name)) == workers
