"""A RayCronJob as the planner reads it, with the annotations that add what Kubernetes' CronJob has."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar, cast, get_args

import msgspec

from trimtab.model.core import Custom
from trimtab.model.duration import parse_duration
from trimtab.model.meta import Json
from trimtab.model.validation import InvalidSpec, Problem, convert, without_nulls
from trimtab.ray import embedded
from trimtab.ray.api.job import RayCronJobSpec
from trimtab.ray.cronjob import schedule
from trimtab.ray.cronjob.schedule import Schedule
from trimtab.ray.job import validation
from trimtab.ray.job.spec import Job
from trimtab.ray.settings import Settings

T = TypeVar("T")
Concurrency = Literal["Allow", "Forbid", "Replace"]

MAX_NAME = 36
CONCURRENCY = "trimtab/concurrency-policy"
STARTING_DEADLINE = "trimtab/starting-deadline"
SUCCESSES_KEPT = "trimtab/successful-jobs-history-limit"
FAILURES_KEPT = "trimtab/failed-jobs-history-limit"


@dataclass(frozen=True, slots=True)
class CronJob:
    subject: Custom
    schedule: Schedule
    template: Json
    suspended: bool
    concurrency: Concurrency
    starting_deadline: float | None
    successes_kept: int | None
    failures_kept: int | None

    @classmethod
    def read(cls, subject: Custom, settings: Settings) -> "CronJob":
        """Raises InvalidSpec."""
        written = without_nulls(msgspec.json.decode(subject.spec))
        spec, template = convert(written, RayCronJobSpec, "spec"), written["jobTemplate"]
        if problems := embedded.name_problems(subject, MAX_NAME) or _job_problems(
            subject, template, settings
        ):
            raise InvalidSpec(problems)
        return cls(
            subject,
            schedule.parse(spec.schedule, spec.time_zone or settings.time_zone, subject.created_at),
            template,
            spec.suspend,
            _annotation(subject, CONCURRENCY, _concurrency) or "Allow",
            _annotation(subject, STARTING_DEADLINE, _deadline),
            _annotation(subject, SUCCESSES_KEPT, _count),
            _annotation(subject, FAILURES_KEPT, _count),
        )


def _job_problems(subject: Custom, template: Json, settings: Settings) -> list[Problem]:
    """Found now, and not by each job in turn."""
    metadata = msgspec.structs.replace(subject.metadata, labels={}, annotations=embedded.settings_on(subject))
    job = Job.read(Custom(metadata, msgspec.Raw(msgspec.json.encode(template))), settings)
    return [each.moved_to("spec.jobTemplate") for each in validation.problems(job)]


def _annotation(subject: Custom, key: str, parse: Callable[[str], T]) -> T | None:
    text = subject.metadata.annotations.get(key)
    try:
        return None if text is None else parse(text.strip())
    except ValueError as error:
        raise InvalidSpec([Problem(f"metadata.annotations.{key}", str(error))]) from None


def _concurrency(text: str) -> Concurrency:
    if text not in get_args(Concurrency):
        raise ValueError(f"{text!r} must be Allow, Forbid or Replace")
    return cast("Concurrency", text)


def _deadline(text: str) -> float:
    if (seconds := parse_duration(text)) < 1:
        raise ValueError("must be at least a second, or no job could ever start")
    return seconds


def _count(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        raise ValueError(f"{text!r} is not a whole number")
    return int(text)
