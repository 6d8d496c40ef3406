"""Checks a RayJob's safety promises, against the truth that the model keeps."""

from collections import Counter

from tests.simulation.harm.referee import HarmReferee
from tests.simulation.jobs import failures
from tests.simulation.jobs.manifests import UNDER_WAY, cluster_name_of, phase_of, status_of, submission_id_of
from tests.simulation.manifests import CLUSTER
from tests.simulation.model.storage import is_owned_by, labels_of, name_of, terminating, uid_of

MOST_FUTILE_WRITES = 6
"""One shows a process what the CRD drops, unless its reply is lost."""


class JobReferee(HarmReferee):
    def __init__(self, world):
        super().__init__(world)
        self._futile_writes = Counter()
        world.job_api.on_run.append(self._one_run_per_attempt)
        self._storage.listen("rayjobs", self._job_changed)
        self._storage.listen("rayclusters", self._attempt_keeps_its_cluster)

    def watch(self, process, network):
        super().watch(process, network)
        process.connection.on_land.append(lambda exchange: self._status_write_counts(process, exchange))

    def objection_to_call(self, process, container, call):
        for job in self._jobs_under_way() if call.path.endswith("/stop") else ():
            if call.path.split("/")[-2] == submission_id_of(job) and container in self._world.heads_of(job):
                return "no job stopped without cause", f"{name_of(job)} is {phase_of(job)}"
        return None

    def _status_write_counts(self, process, exchange):
        plural = exchange.route.plural
        if exchange.route.subresource == "status" and exchange.reply.code == 200:
            self._futile_writes[process, plural] += self._storage.log[plural][-1].author is not exchange
            if self._futile_writes[process, plural] > MOST_FUTILE_WRITES:
                self._object("rests", f"{exchange} keeps changing nothing")

    def _one_run_per_attempt(self, run):
        """Each attempt has a cluster of its own, or else is its job's only one."""
        runs = [each for each in self._world.job_api.runs if _attempt_of(each) == _attempt_of(run)]
        if len(runs) > 1:
            sessions = [each.session.name for each in runs]
            self._object("one run per attempt", f"{run.submission_id} ran in {sessions}")

    def _attempt_keeps_its_cluster(self, change):
        if change.author and change.author.request.method == "DELETE":
            for job in self._jobs_under_way():
                if is_owned_by(change.old, job) and cluster_name_of(job) == name_of(change.old):
                    self._object("an attempt keeps its cluster", f"{name_of(job)} is {phase_of(job)}")

    def _job_changed(self, change):
        old, new = change.old, change.new
        if not (change.author and old and new):
            return
        if old["spec"] != new["spec"]:
            self._object("never writes the spec", f"{change.author} did")
        if phase_of(old) == phase_of(new):
            return
        self._world.note(f"    {name_of(new)} is {phase_of(new) or 'New'}: {status_of(new).get('message')}")
        if phase_of(new) == "Initializing":
            self._attempt_is_paid_for(new)
        elif phase_of(new) == "Complete":
            self._completion_is_true(new)
        if _failures(new) != _failures(old) and (objection := failures.objection(self._world, change)):
            self._object(*objection)

    def _attempt_is_paid_for(self, job):
        changes = [each for each in self._storage.log["rayjobs"] if uid_of(each.object) == uid_of(job)]
        entered = [phase_of(new) for *_, old, new, _ in changes if old and phase_of(old) != phase_of(new)]
        attempts, suspensions = entered.count("Initializing"), entered.count("Suspending")
        if attempts != 1 + _failures(job) + suspensions or _failures(job) > job["spec"].get(
            "backoffLimit", 0
        ):
            self._object("every attempt is counted", f"{entered}, with {_failures(job)} failed")

    def _completion_is_true(self, job):
        truth, told = [run.status for run in self._world.runs_of(job)], status_of(job)
        if truth != [told["jobStatus"]] or told["succeeded"] != truth.count("SUCCEEDED"):
            self._object("Ray's word decides", f"{name_of(job)} is Complete, and its runs are {truth}")

    def _jobs_under_way(self):
        jobs = self._storage.all("rayjobs")
        return [job for job in jobs if phase_of(job) in UNDER_WAY and not terminating(job)]


def _attempt_of(run):
    return run.submission_id, labels_of(run.session.head.pod)[CLUSTER]


def _failures(job):
    return status_of(job).get("failed", 0)
