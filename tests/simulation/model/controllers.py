"""The parts of the controller manager that have nothing to do with nodes: garbage collection and quota."""

from tests.simulation.model.apiserver import FOREGROUND, Refusal
from tests.simulation.model.loop import later
from tests.simulation.model.storage import EVERYTHING, ended, key_of, name_of, owners_of, terminating, uid_of

NEVER_OWNED = ("events", "leases", "nodes", "resourcequotas")


class Controller:
    """Calls `sync` a moment after anything wakes it, once for a whole burst."""

    def __init__(self, server, delay, watches):
        self.server, self.storage, self._delay = server, server.storage, delay
        self._woken = False
        for plural in watches:
            self.storage.listen(plural, self.notice)

    def notice(self, change):
        self.wake()

    def wake(self):
        if not self._woken:
            self._woken = True
            later(self._delay, self._run)

    def _run(self):
        self._woken = False
        self.sync()


class GarbageCollector(Controller):
    def __init__(self, server):
        super().__init__(server, 0.3, [EVERYTHING])
        self._needed = False

    def notice(self, change):
        if change.plural in NEVER_OWNED:
            return
        # Until some owner is deleted there can be no garbage, and most histories never get that far.
        if change.plural != "pods" and (change.new is None or terminating(change.new)):
            self._needed = True
        if self._needed:
            self.wake()

    def sync(self):
        plurals = [plural for plural in self.storage.objects if plural not in NEVER_OWNED]
        everything = [(plural, each) for plural in plurals for each in self.storage.all(plural)]
        staying = {uid_of(each) for _, each in everything if not _waits_for_dependents(each)}
        waiting = {uid_of(each) for _, each in everything} - staying
        owning = {owner["uid"] for _, each in everything for owner in owners_of(each)}
        blocked = set()
        for plural, each in everything:
            owners = owners_of(each)
            blocked.update(owner["uid"] for owner in owners if owner.get("blockOwnerDeletion"))
            if owners and not terminating(each) and not any(owner["uid"] in staying for owner in owners):
                # A deletion in the foreground is handed down to a dependent that has some of its own.
                waited_for = any(owner["uid"] in waiting for owner in owners)
                self.server.delete(plural, *key_of(each), foreground=waited_for and uid_of(each) in owning)
        for plural, each in everything:
            if _waits_for_dependents(each) and uid_of(each) not in blocked:
                rest = [name for name in each["metadata"]["finalizers"] if name != FOREGROUND]
                self.server.patch(plural, *key_of(each), {"metadata": {"finalizers": rest}})


def _waits_for_dependents(body):
    return terminating(body) and FOREGROUND in body["metadata"].get("finalizers", ())


class Quotas(Controller):
    """Counts pods only. As in Kubernetes, admission goes by a quota's status, which follows its spec."""

    def __init__(self, server):
        super().__init__(server, 0.1, ["resourcequotas", "pods"])
        server.admission.append(self._admit)
        server.charges.append(self._charge)

    def notice(self, change):
        if self.storage.objects["resourcequotas"]:
            self.wake()

    def sync(self):
        for quota in self.storage.all("resourcequotas"):
            self._report(quota, quota["spec"]["hard"], self._count(key_of(quota)[0]))

    def _count(self, namespace):
        pods = [pod for pod in self.storage.all("pods") if key_of(pod)[0] == namespace]
        # Kubernetes stops charging for a Terminating pod when its grace is over. Here that is at once.
        return sum(not ended(pod) and not terminating(pod) for pod in pods)

    def _report(self, quota, hard, used):
        status = {"hard": hard, "used": {"pods": str(used)}}
        self.server.patch("resourcequotas", *key_of(quota), {"status": status}, "status")

    def _admit(self, plural, body):
        for quota in self.storage.all("resourcequotas") if plural == "pods" else ():
            if key_of(quota)[0] != key_of(body)[0]:
                continue
            forbidden = f'pods "{name_of(body)}" is forbidden'
            if "status" not in quota:
                raise Refusal(403, "Forbidden", f"{forbidden}: status unknown for quota: {name_of(quota)}")
            hard, used = quota["status"]["hard"], int(quota["status"]["used"]["pods"])
            if used >= int(hard["pods"]):
                figures = f"requested: pods=1, used: pods={used}, limited: pods={hard['pods']}"
                raise Refusal(403, "Forbidden", f"{forbidden}: exceeded quota: {name_of(quota)}, {figures}")

    def _charge(self, plural, body):
        for quota in self.storage.all("resourcequotas") if plural == "pods" else ():
            if key_of(quota)[0] == key_of(body)[0]:
                self._report(quota, quota["status"]["hard"], int(quota["status"]["used"]["pods"]) + 1)
