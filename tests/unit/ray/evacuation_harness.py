"""A pool of workers whose nodes a test can cordon or taint."""

from tests.support.manifests import group
from tests.unit.ray.harness import actions, condition
from tests.unit.ray.test_drain import DrainHarness
from trimtab.planning.plan import Create, Delete, Patch
from trimtab.ray.cluster.features.disruption_budget import BUDGET

TIMEOUT, SHARE = "trimtab/drain-timeout", "trimtab/disruption-budget"
CONSENT = {TIMEOUT: "5m"}
CORDON = {"unschedulable": True}
NO_ROOM = {
    "type": "PodScheduled",
    "status": "False",
    "reason": "Unschedulable",
    "message": "0/3 nodes are available: 3 node(s) were unschedulable.",
}


def taint(key, effect="NoSchedule"):
    return {"taints": [{"key": key, "effect": effect}]}


SPOT = taint("aws-node-termination-handler/spot-itn")


class Pool(DrainHarness):
    """A busy cluster whose new pods find no node until a test starts them."""

    def __init__(self, workers=None, annotations=CONSENT, **spec):
        super().__init__(workers or group(), annotations=dict(annotations), **spec)
        self.old, self.pending = self.workers, {}

    def mark(self, *names, sign=CORDON):
        for name in names or self.old:
            self.mark_node(name, **sign)
        return self

    def step(self):
        """Carries out one plan. Returns its writes."""
        decided = self.plan()
        writes = actions(decided, Create | Patch | Delete)
        for write in writes:
            self._apply(write)
            if isinstance(write, Create) and write.resource.kind == "Pod":
                pod = self.pods[write.key.name]
                self.pending[write.key.name] = pod["spec"].pop("nodeName"), pod["status"]
                pod["status"] = {"phase": "Pending", "conditions": [NO_ROOM]}
        self.cluster["status"] = decided.status
        return writes

    def rest(self):
        assert any(not self.step() for _ in range(10)), "it does not come to rest"
        return self

    def start(self):
        for name, (where, status) in self.pending.items():
            if name in self.pods:
                self.pods[name]["spec"]["nodeName"], self.pods[name]["status"] = where, status
        self.pending = {}
        return self

    def finish_drains(self):
        self.now += 1
        self.let_go(*self.draining, *self.pending)
        self.step()
        self.node_list = None
        return self

    @property
    def new(self):
        return [name for name in self.workers if name not in self.old]

    @property
    def draining(self):
        return [name for name in self.workers if self.record(name)]

    @property
    def working(self):
        return [name for name in self.workers if name not in self.pending and not self.record(name)]

    @property
    def report(self):
        return condition(self.plan(), "NodeMaintenance")

    @property
    def readiness(self):
        decided = self.plan()
        return condition(decided)["status"], decided.status["readyWorkerReplicas"]

    @property
    def budget(self):
        (budget,) = self.children[BUDGET].values()
        return budget["spec"]["minAvailable"], budget["spec"]["unhealthyPodEvictionPolicy"]


def one_cordoned(*arguments, **options):
    pool = Pool(*arguments, **options)
    return pool.mark(pool.old[0]).rest(), pool.old[0]
