"""Disturbances that real Ray rides out by itself cost its work nothing under Trimtab either.

The tests of a class share one cluster, and each judges by what the work records during that test.
"""

import math
import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from functools import partial

import pytest

from tests.support import peers
from tests.support.kube import Kube, is_ready
from tests.support.operator import Operator
from tests.support.sandboxes import running_sandbox, supplied
from tests.support.waiting import eventually
from tests.support.work import CASES, EXPOSED_NODE, Work

pytestmark = pytest.mark.slow

HAS_KUBERAY = bool(os.environ.get("TRIMTAB_KUBERAY"))
STOCK_KEEPALIVE = {
    "RAY_grpc_client_keepalive_time_ms": "300000",
    "RAY_grpc_client_keepalive_timeout_ms": "120000",
}
# A request to a cut pod waits for TCP to try again, which may be at 63 s. A shorter timeout would fail a
# random share of them under any operator, and two such counts could not be compared.
REQUEST_TIMEOUT = 75
# Kubernetes notices a silent node within 55 s, and Trimtab then gives it 15 s.
PAST_EVERY_VERDICT = 90
SATURATED_SECONDS = 300
COSTS = {
    "task started": "tasks run again",
    "task failed": "failed tasks",
    "actor started": "restarted actors",
    "call repeated": "actor calls run again",
    "driver failed": "errors in the driver",
    "replica started": "restarted Serve replicas",
    "request failed": "failed requests",
}


@pytest.fixture(scope="class")
def sandbox(tmp_path_factory):
    images = {"kuberay": supplied("KUBERAY")} if HAS_KUBERAY else {}
    with running_sandbox(tmp_path_factory.mktemp("no-harm"), images=images) as box:
        yield box


@contextmanager
def work_under_trimtab(sandbox, **options):
    kube = Kube(sandbox).in_new_namespace()
    with Operator(sandbox, f"--watch-namespace={kube.namespace}") as operator:
        yield Work(kube, **options).start(REQUEST_TIMEOUT, short_tasks=True)
        assert operator.running
        assert operator.log("error") == []


class Bill:
    """What befalls the work from now on."""

    def __init__(self, work):
        self._work, self._since, self._restarts = work, time.time(), peers.restarts(work.kube)

    def settle(self):
        """Waits until all of the work moves and every request so far has ended, and returns the costs."""
        work, journal, now = self._work, self._work.journal, time.time()
        for case in CASES:
            eventually(lambda case=case: journal.entries("actor answered", now, case=case), 180)
        eventually(lambda: journal.entries("task finished", now), 180)
        eventually(lambda: len(work.endpoints()) == 3 and journal.entries("request answered", now), 180)
        now = time.time()
        eventually(lambda: not journal.open_requests(sent_before=now), REQUEST_TIMEOUT + 30, every=1)

        costs = Counter({cost: len(journal.entries(event, self._since)) for event, cost in COSTS.items()})
        restarts = peers.restarts(work.kube)
        costs["replaced or restarted pods"] = sum(restarts.get(uid) != n for uid, n in self._restarts.items())
        print(f"{work.kube.namespace}: {dict(costs)}")
        return +costs


def cut_for(sandbox, seconds):
    sandbox.cut(EXPOSED_NODE)
    try:
        time.sleep(seconds)
    finally:
        sandbox.mend(EXPOSED_NODE)


def stop_the_kubelet_for_a_while(work):
    sandbox, kube = work.kube.box, work.kube
    sandbox.stop_kubelet(EXPOSED_NODE)
    try:
        time.sleep(PAST_EVERY_VERDICT)
        assert not is_ready(kube.get("nodes", EXPOSED_NODE))
    finally:
        sandbox.start_kubelet(EXPOSED_NODE)
    eventually(lambda: is_ready(kube.get("nodes", EXPOSED_NODE)))


class TestAtDefaults:
    @pytest.fixture(scope="class")
    @staticmethod
    def work(sandbox):
        with work_under_trimtab(sandbox) as work:
            yield work

    @pytest.fixture
    def control(self, sandbox):
        """The same work under KubeRay if one is supplied, else with Ray's own keepalive settings."""
        kube, home = Kube(sandbox).in_new_namespace(), Kube(sandbox).in_new_namespace()
        watch = f"--watch-namespace={kube.namespace}"
        with ExitStack() as stack:
            if HAS_KUBERAY:
                peers.make_admins(sandbox, home.namespace)
                stack.callback(peers.kuberay(sandbox, home.namespace, watch, nodeName="node1").stop)
            else:
                stack.enter_context(Operator(sandbox, watch, "--enable-leader-election=false"))
            env = {} if HAS_KUBERAY else STOCK_KEEPALIVE
            yield Work(kube, env=env).start(REQUEST_TIMEOUT, short_tasks=True)

    def test_a_cordon_of_every_node_and_an_uncordon_cost_nothing(self, sandbox, work):
        bill = Bill(work)
        work.kube.kubectl("cordon", *sandbox.nodes)
        try:
            time.sleep(30)
            assert bill.settle() == {}
        finally:
            work.kube.kubectl("uncordon", *sandbox.nodes)
        time.sleep(10)
        assert bill.settle() == {}

    def test_a_stopped_kubelet_costs_nothing(self, work):
        bill = Bill(work)
        stop_the_kubelet_for_a_while(work)
        assert bill.settle() == {}

    def test_an_outage_of_20_seconds_costs_nothing(self, sandbox, work):
        bill = Bill(work)
        cut_for(sandbox, 20)
        time.sleep(45)  # By then the GCS has given up a node that it cannot reach again.
        assert bill.settle() == {}

    def test_an_outage_of_40_seconds_costs_no_more_than_in_a_control(self, sandbox, work, control):
        """One outage hits both clusters."""
        ours, theirs = Bill(work), Bill(control)
        cut_for(sandbox, 40)
        time.sleep(PAST_EVERY_VERDICT - 40)
        ours, theirs = ours.settle(), theirs.settle()
        # The Service sends each request to a random pod, so two counts of failures differ by chance alone.
        failed, expected = ours.pop("failed requests", 0), theirs.pop("failed requests", 0)
        assert failed <= (expected and expected + 2 * math.sqrt(failed + expected))
        assert ours - theirs == {}


class TestUnderFast:
    @pytest.fixture(scope="class")
    @staticmethod
    def work(sandbox):
        with work_under_trimtab(sandbox, annotations={"trimtab/failover": "fast"}) as work:
            yield work

    def test_an_outage_of_5_seconds_costs_nothing(self, sandbox, work):
        bill = Bill(work)
        cut_for(sandbox, 5)
        time.sleep(40)  # By then `fast` has replaced a worker that it takes for dead.
        assert bill.settle() == {}

    def test_a_stopped_kubelet_costs_nothing(self, work):
        bill = Bill(work)
        stop_the_kubelet_for_a_while(work)
        assert bill.settle() == {}

    def test_five_minutes_of_saturated_cpus_cost_nothing(self, work):
        """All nodes share the host's CPUs, so this starves Ray, Kubernetes and the operator alike."""
        bill = Bill(work)
        spin = f"import time\nend = time.time() + {SATURATED_SECONDS}\nwhile time.time() < end: pass"
        # Linux may share the CPUs out by session, so each process gets a session of its own.
        start = partial(subprocess.Popen, [sys.executable, "-c", spin], start_new_session=True)
        with ExitStack() as stack:
            spinners = []
            for _ in range(4 * len(os.sched_getaffinity(0))):
                spinners.append(stack.enter_context(start()))
                stack.callback(spinners[-1].kill)
            assert {each.wait() for each in spinners} == {0}
        assert bill.settle() == {}

    def test_an_outage_of_25_seconds_does_cost_the_work_on_that_worker(self, sandbox, work):
        """The risk that `fast` takes. It also shows that the mode was on, and that a bill can show a cost."""
        bill = Bill(work)
        cut_for(sandbox, 25)
        assert bill.settle().keys() >= {"tasks run again", "restarted actors", "replaced or restarted pods"}
