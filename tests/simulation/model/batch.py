"""The Job controller, for Jobs of one pod that is never restarted."""

from collections import defaultdict

from tests.simulation.model.apiserver import Refusal, merged, stamp
from tests.simulation.model.controllers import Controller
from tests.simulation.model.loop import later, now
from tests.simulation.model.storage import condition, key_of, name_of, terminating, uid_of

FIRST_BACKOFF = 10


class JobController(Controller):
    def __init__(self, server):
        super().__init__(server, 0.1, ["jobs", "pods"])
        self._made = defaultdict(list)
        """The names of each Job's pods, by its UID."""
        self._next_at = {}

    def notice(self, change):
        if self.storage.objects["jobs"]:
            self.wake()

    def sync(self):
        for job in self.storage.all("jobs"):
            if not (terminating(job) or condition(job, "Complete") or condition(job, "Failed")):
                self._sync(job)

    def _sync(self, job):
        made = self._made[uid_of(job)]
        if not made:
            self._make_pod(job)
            return
        pod = self.storage.get("pods", key_of(job)[0], made[-1])
        if pod and pod["status"]["phase"] == "Succeeded":
            self._end(job, "Complete", "")
        elif pod and not _counts_as_failed(job, pod):
            return
        elif pod and _fails_the_job(job, pod):
            self._end(job, "Failed", "A container failed with an exit code that matches a FailJob rule")
        elif len(made) > job["spec"]["backoffLimit"]:
            self._end(job, "Failed", "Job has reached the specified backoff limit")
        elif made[-1] not in self._next_at:
            backoff = FIRST_BACKOFF * 2 ** (len(made) - 1)
            self._next_at[made[-1]] = now() + backoff
            later(backoff + 0.001, self.wake)
        elif now() >= self._next_at[made[-1]]:
            self._make_pod(job)

    def _make_pod(self, job):
        made = self._made[uid_of(job)]
        name = f"{name_of(job)}-{uid_of(job)[4:8]}{len(made)}"
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name_of(job), "uid": uid_of(job)}
        owner |= {"controller": True, "blockOwnerDeletion": True}
        metadata = {"namespace": key_of(job)[0], "name": name, "ownerReferences": [owner]}
        try:
            self.server.create("pods", merged(job["spec"]["template"], {"kind": "Pod", "metadata": metadata}))
            made.append(name)
        except Refusal:
            later(FIRST_BACKOFF, self.wake)

    def _end(self, job, type, message):
        end = {"type": type, "status": "True", "message": message, "lastTransitionTime": stamp()}
        self.server.patch("jobs", *key_of(job), {"status": {"conditions": [end]}}, "status")


def _counts_as_failed(job, pod):
    """A `podFailurePolicy` implies `podReplacementPolicy: Failed`, which waits for a Terminating pod."""
    return pod["status"]["phase"] == "Failed" or (terminating(pod) and "podFailurePolicy" not in job["spec"])


def _fails_the_job(job, pod):
    rules = job["spec"].get("podFailurePolicy", {}).get("rules", ())
    final = {code for rule in rules if rule["action"] == "FailJob" for code in rule["onExitCodes"]["values"]}
    states = (each["state"] for each in pod["status"].get("containerStatuses", ()))
    return any(state.get("terminated", {}).get("exitCode") in final for state in states)
