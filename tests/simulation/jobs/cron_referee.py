"""Checks a RayCronJob's safety promises, and a RayJob's for each job that it makes."""

from tests.simulation.jobs.manifests import FINISHED, moment, phase_of, status_of, tick_of
from tests.simulation.jobs.referee import JobReferee
from tests.simulation.model.storage import name_of, terminating

PROMPT = 1
"""A request that takes longer than this was held up, and the operator could not know what it would meet."""


class CronReferee(JobReferee):
    def __init__(self, world):
        super().__init__(world)
        self._setup = world.setup
        self._storage.listen("rayjobs", self._job_made)
        self._storage.listen("rayjobs", self._job_deleted)
        self._storage.listen("raycronjobs", self._record_only_advances)

    def _job_made(self, change):
        if change.old is not None:
            return
        tick, request = tick_of(change.new), change.author
        self._world.note(f"    {name_of(change.new)} is made for {tick:g}")
        if tick % self._setup.period or tick > round(request.sent_at, 3):
            self._object("on schedule", f"a job for {tick:g}")
        if tick + self._setup.period < request.busy_since:
            self._object("only the latest tick", f"a job for {tick:g}")
        if self._setup.starting_deadline and tick + self._setup.starting_deadline < request.busy_since:
            self._object("no start past the deadline", f"a job for {tick:g}")
        if _is_prompt(change):
            self._one_job_per_tick(change)
            self._no_overlap(change)

    def _one_job_per_tick(self, birth):
        """The stated exception: a create that is on its way while its twin is made, runs and is cleared."""
        births = (each for each in self._storage.log["rayjobs"] if each.old is None and each is not birth)
        if any(tick_of(each.new) == tick_of(birth.new) for each in births):
            self._object("one job per tick", f"a second job for {tick_of(birth.new):g}")

    def _no_overlap(self, birth):
        if self._setup.concurrency == "Allow":
            return
        births = (each for each in self._storage.log["rayjobs"] if each.old is None and each is not birth)
        known = {name_of(each.new) for each in births if _is_prompt(each)}
        jobs = (job for job in self._storage.all("rayjobs") if name_of(job) in known)
        if active := [name_of(job) for job in jobs if phase_of(job) not in FINISHED]:
            self._object("no overlap", f"{name_of(birth.new)} was made beside {active}")

    def _job_deleted(self, change):
        if not (change.author and change.author.request.method == "DELETE") or terminating(change.old):
            return
        job, setup = change.old, self._setup
        replaced = setup.concurrency == "Replace" and tick_of(job) + setup.period <= change.at
        versions = (each.object for each in self._storage.log["rayjobs"])
        newer = {
            name_of(each)
            for each in versions
            if phase_of(each) == phase_of(job) and tick_of(each) > tick_of(job)
        }
        surplus = phase_of(job) in FINISHED and setup.kept is not None and len(newer) >= setup.kept
        if not (replaced or surplus):
            self._object("no job deleted without cause", f"{name_of(job)} was {phase_of(job)}")

    def _record_only_advances(self, change):
        if change.old and change.new and _last_tick(change.new) < _last_tick(change.old):
            self._object("no lost update", f"{change.author} turned lastScheduleTime back")


def _is_prompt(change):
    return change.at - change.author.busy_since < PROMPT


def _last_tick(cron):
    last = status_of(cron).get("lastScheduleTime")
    return moment(last) if last else 0
