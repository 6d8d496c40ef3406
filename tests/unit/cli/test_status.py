"""The rows of `trimtab status`."""

import msgspec
import pytest

from trimtab.cli.status import Row, Table, row_of
from trimtab.client.catalogue import KINDS
from trimtab.client.fleet import summarise
from trimtab.model.core import Custom
from trimtab.model.meta import Json, Meta

READY = {"type": "Ready", "status": "True", "reason": "AllPodsReady", "message": "All is well."}
BROKEN = {
    "type": "Ready",
    "status": "False",
    "reason": "Bad",
    "message": "\x1b[2JIt\nbroke. Next step: Fix it.",
}
DRIFT = {"type": "ImageDrift", "status": "True", "reason": "DigestsDiffer", "message": "Two digests."}


def row(*conditions: Json, generation: int = 1, now: float = 90) -> Row:
    status = {"observedGeneration": 1, "desiredWorkerReplicas": 2, "conditions": conditions}
    subject = Custom(Meta("c", "ns", generation=generation), status=msgspec.Raw(msgspec.json.encode(status)))
    return row_of(summarise(KINDS[0], subject), now)


@pytest.mark.parametrize(
    ("shown", "ready", "reason"),
    [
        (row(READY), "True", ""),
        (row(READY, DRIFT), "True", "DigestsDiffer: Two digests."),
        (row(BROKEN), "False", "Bad: It broke."),
        (row(), "Unknown", "No operator has written a Ready condition."),
        (row(READY, generation=2), "Unknown", "The operator has not seen the latest spec."),
    ],
)
def test_the_reason_stands_beside_what_is_not_ready(shown: Row, ready: str, reason: str) -> None:
    assert (shown.ready, shown.reason) == (ready, reason)


def test_a_row_is_printed_again_only_when_it_changes(capsys: pytest.CaptureFixture[str]) -> None:
    table = Table(with_namespace=False)
    for each in (row(BROKEN), row(BROKEN, now=100), row(READY, now=7200)):
        table.add([each])
    assert capsys.readouterr().out.splitlines() == [
        "NAME          READY    PROGRESS     AGE  REASON",
        "raycluster/c  False    0/2 workers  90s  Bad: It broke.",
        "raycluster/c  True     0/2 workers  2h",
    ]
