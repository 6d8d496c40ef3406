"""The view of a Kubernetes Job."""

from datetime import datetime

from trimtab.model.meta import Part, Resource, View


class JobCondition(Part, frozen=True):
    type: str
    status: str
    message: str = ""
    last_transition_time: datetime | None = None


class JobStatus(Part, frozen=True):
    conditions: tuple[JobCondition, ...] = ()


class Job(View, frozen=True):
    status: JobStatus = JobStatus()

    def has(self, condition: str) -> bool:
        return any((each.type, each.status) == (condition, "True") for each in self.status.conditions)

    @property
    def end(self) -> JobCondition | None:
        ends = (each for each in self.status.conditions if each.type in ("Complete", "Failed"))
        return next((each for each in ends if each.status == "True"), None)


JOB = Resource("batch/v1", "Job", "jobs", Job)
