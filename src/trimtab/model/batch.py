"""The view of a Kubernetes Job."""

from trimtab.model.core import ReportedCondition
from trimtab.model.meta import Part, Resource, View


class JobStatus(Part, frozen=True):
    conditions: tuple[ReportedCondition, ...] = ()


class Job(View, frozen=True):
    status: JobStatus = JobStatus()

    def has(self, condition: str) -> bool:
        return any((each.type, each.status) == (condition, "True") for each in self.status.conditions)

    @property
    def end(self) -> ReportedCondition | None:
        ends = (each for each in self.status.conditions if each.type in ("Complete", "Failed"))
        return next((each for each in ends if each.status == "True"), None)


JOB = Resource("batch/v1", "Job", "jobs", Job)
