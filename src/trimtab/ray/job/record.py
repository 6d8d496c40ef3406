"""The run of Ray that an attempt is bound to. Nothing is submitted before this is on record, or to any other.

Ray refuses a second job of one id for as long as it remembers the first, and it remembers for one session.
"""

import msgspec
from msgspec import Struct

from trimtab.planning.plan import Patch, annotate
from trimtab.ray.api.job import RAY_JOB
from trimtab.ray.job.spec import Job

ANNOTATION = "trimtab/attempt"


class Record(Struct, frozen=True, rename="camel"):
    attempt: str
    session: str
    head: str
    head_uid: str
    restarts: int


def read(job: Job) -> Record | None:
    try:
        record = msgspec.json.decode(job.subject.metadata.annotations.get(ANNOTATION, ""), type=Record)
    except (msgspec.DecodeError, RecursionError):
        return None
    return record if record.attempt == job.attempt else None


def write(job: Job, record: Record | None) -> Patch:
    text = None if record is None else msgspec.json.encode(record).decode()
    return annotate(RAY_JOB, job.subject, {ANNOTATION: text}, why="")
