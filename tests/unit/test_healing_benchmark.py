"""How the healing benchmark reads a journal, and prints its rounds."""

import json
import math

import pytest

from benchmarks import healing
from tests.support.journal import Journal

CUT_AT = 100
TASK, TRAIN = "A task runs again, with a spare worker", "Train resumes from its checkpoint"
SERVE = "Serve fails no more requests"


def entry(event, at, pod="spare", **details):
    return {"event": event, "at": at, "pod": pod, **details}


REQUESTS = [
    entry("request failed", 106, sent=101),
    entry("request answered", 103, sent=102),
    entry("request answered", 132, sent=131),
    entry("request failed", 135, sent=130),
]


@pytest.mark.parametrize(
    ("entries", "left_at", "now", "figure", "expected"),
    [
        ([entry("task started", 130, case="spare")], 150, 200, TASK, 130),
        ([entry("task started", 90, case="spare")], 150, 200, TASK, math.inf),
        ([entry("task started", 130, "victim", case="spare")], 150, 200, TASK, math.inf),
        ([entry("task started", 130, case="successor")], 150, 200, TASK, math.inf),
        ([entry("step trained", 130, resumed_from=7)], 150, 200, TRAIN, 130),
        ([entry("step trained", 130, resumed_from=0)], 150, 200, TRAIN, math.inf),
        (REQUESTS, 120, 200, SERVE, 132),
        (REQUESTS, 120, 140, SERVE, math.inf),
        (REQUESTS, math.inf, 200, SERVE, math.inf),
        (REQUESTS[:1], 120, 200, SERVE, math.inf),
    ],
)
def test_only_work_that_has_moved_counts(tmp_path, entries, left_at, now, figure, expected):
    path = tmp_path / "journal"
    path.write_text("".join(f"{json.dumps(each)}\n" for each in entries) + '{"event": "half a li')
    assert healing.moments_of_recovery(Journal(path), "victim", CUT_AT, left_at, now)[figure] == expected


def test_the_table_gives_medians_and_says_what_reached_the_limit():
    rounds = {"ours": [{TASK: 30}, {TASK: math.inf}, {TASK: 20}], "theirs": [{TASK: math.inf}]}
    table = "\n".join(healing.table(rounds, 450))
    assert "| ours, 3 rounds | theirs, 1 round |" in table
    assert f"| {TASK} | 30 (20, 30, over 450) | over 450 |" in table
