"""`healing`: the seconds from a worker's pulled cable until real Ray's work moves again."""

import math
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.testbed import TRIMTAB, Contender, Figures, install_for, start_operator
from tests.support.journal import Journal
from tests.support.kube import Kube
from tests.support.work import CASES, EXPOSED_NODE, Work
from trimtab.sandbox import Options, Sandbox

NAME = "healing"
FAST = Contender("fast", (*TRIMTAB.command, "--failover=fast"))
LIMIT_SECONDS = 450
REQUEST_TIMEOUT_SECONDS = 5
QUIET_SECONDS = 15
"""Serve has recovered when it fails no request for this long, with the cut worker out of its Service."""
PHASE_SECONDS = 30
"""The cut comes at a random moment within this, so that rounds meet the timers at different phases."""

_WHERE = {"spare": "with a spare worker", "successor": "on a successor"}
_ENDPOINT, _SERVE = "The cut worker leaves the serve Service", "Serve fails no more requests"
_FAILED = "Failed requests (a count)"


def run_round(contender: Contender, limit: float, keep: Path | None) -> Figures:
    with ExitStack() as stack:
        prefix = f"trimtab-{NAME}-"
        if keep:
            keep.mkdir(parents=True, exist_ok=True)
            folder = tempfile.mkdtemp(prefix=prefix, dir=keep)
            print(f"The logs of this round are in {folder}.", file=sys.stderr)
        else:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix=prefix))
        box = stack.enter_context(Sandbox.start(Path(folder), Options()))
        if box.simulated:
            sys.exit(f"{NAME} needs real kubelets: {box.fallback_reason}")
        install_for(box, contender)
        operator = stack.enter_context(start_operator(box, contender))
        stack.callback(operator.terminate)
        work = Work(Kube(box).in_new_namespace()).start(REQUEST_TIMEOUT_SECONDS, train=True)
        time.sleep(random.uniform(0, PHASE_SECONDS))
        cut_at = time.time()
        box.cut(EXPOSED_NODE)
        return _watch(work, cut_at, limit)


def _watch(work: Work, cut_at: float, limit: float) -> Figures:
    """A figure is infinite if the limit comes first."""
    left_at, shown = math.inf, set()
    while True:
        now = time.time()
        if math.isinf(left_at) and work.exposed not in work.endpoints():
            left_at = now
        moments = moments_of_recovery(work.journal, work.exposed, cut_at, left_at, now)
        figures = {name: at - cut_at for name, at in moments.items()}
        for name, seconds in figures.items():
            if math.isfinite(seconds) and name not in shown:
                shown.add(name)
                print(f"  {name}: {seconds:.1f} s", file=sys.stderr)
        if all(map(math.isfinite, figures.values())) or now > cut_at + limit:
            return figures | {_FAILED: len(work.journal.entries("request failed", cut_at))}
        time.sleep(0.5)


def moments_of_recovery(journal: Journal, victim: str, cut_at: float, left_at: float, now: float) -> Figures:
    """`left_at` is when the victim left the serve Service. What has not happened yet is infinite."""
    elsewhere = partial(journal.entries, since=cut_at, not_on=victim)

    def first(entries: list[dict]) -> float:
        return min((each["at"] for each in entries), default=math.inf)

    moments = {}
    for subject, event in (("A task runs again", "task started"), ("An actor answers", "actor answered")):
        moments |= {f"{subject}, {_WHERE[case]}": first(elsewhere(event, case=case)) for case in CASES}
    # A run that starts over has not resumed.
    moments["Train resumes from its checkpoint"] = first(
        [each for each in elsewhere("step trained") if each["resumed_from"]]
    )
    last_failure = max((each["sent"] for each in journal.entries("request failed", cut_at)), default=cut_at)
    answers = [each for each in journal.entries("request answered", cut_at) if each["sent"] > last_failure]
    quiet = now > max(last_failure, left_at) + REQUEST_TIMEOUT_SECONDS + QUIET_SECONDS
    return moments | {_SERVE: first(answers) if quiet else math.inf, _ENDPOINT: left_at}


def table(by_contender: dict[str, list[Figures]], limit: float) -> Iterator[str]:
    def text(value: float) -> str:
        return f"{value:.0f}" if math.isfinite(value) else f"over {limit:.0f}"

    def cell(values: list[float]) -> str:
        each = f" ({', '.join(map(text, sorted(values)))})" if len(values) > 1 else ""
        return text(statistics.median(values)) + each

    titles = (
        f"{name}, {len(rounds)} round{'s' * (len(rounds) > 1)}" for name, rounds in by_contender.items()
    )
    yield f"\n{NAME} (the median of the seconds from the cut, and in brackets each round's)\n"
    yield f"| | {' | '.join(titles)} |\n|---|{'--:|' * len(by_contender)}"
    for figure in next(iter(by_contender.values()))[0]:
        cells = (cell([each[figure] for each in rounds]) for rounds in by_contender.values())
        yield f"| {figure} | {' | '.join(cells)} |"
