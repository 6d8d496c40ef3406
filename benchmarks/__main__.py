"""Runs Trimtab, any other operators and the floor in turn, several times, and prints medians and ratios."""

import argparse
import shlex
import sys
from collections import defaultdict
from pathlib import Path

import uvloop

from benchmarks import report
from benchmarks.testbed import FLOOR, TRIMTAB, Contender, new_testbed
from benchmarks.workloads import SCENARIOS, WITH_A_FLOOR, Workload

WORKLOADS = [name for scenario in SCENARIOS for name in scenario]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "workloads", nargs="*", metavar="WORKLOAD", help=f"of {', '.join(WORKLOADS)}; default: all"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--peer",
        action="append",
        default=[],
        metavar="NAME=COMMAND",
        help="another operator, or another build of this one, as in old='PATH/TO/trimtab run'",
    )
    parser.add_argument("--peer-crds", type=Path, help="a file or folder of the CRDs to run the peers under")
    parser.add_argument(
        "--only", action="append", default=[], metavar="NAME", help="run just these contenders"
    )
    parser.add_argument("--chart", type=Path, help="where to draw the first workload, as SVG")
    arguments = parser.parse_args()
    if unknown := set(arguments.workloads) - set(WORKLOADS):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    if any(not each.partition("=")[2].strip() for each in arguments.peer):
        parser.error("--peer takes NAME=COMMAND")
    return arguments


async def run_scenario(contender: Contender, scenario: dict[str, Workload], results: report.Results) -> None:
    scenario = {
        name: each for name, each in scenario.items() if contender != FLOOR or name.startswith(WITH_A_FLOOR)
    }
    if scenario:
        async with new_testbed(contender) as testbed:
            for name, workload in scenario.items():
                results[name][contender.name].append(figures := await workload(testbed))
                print(name, contender.name, {k: round(v, 1) for k, v in figures.items()}, file=sys.stderr)


def main() -> None:
    arguments = parse_arguments()
    named = (each.partition("=") for each in arguments.peer)
    peers = [Contender(name, shlex.split(command), arguments.peer_crds) for name, _, command in named]
    contenders = [each for each in (FLOOR, TRIMTAB, *peers) if each.name in (arguments.only or [each.name])]
    wanted = arguments.workloads or WORKLOADS
    results: report.Results = defaultdict(lambda: defaultdict(list))
    for scenario in SCENARIOS:
        if scenario.keys() & wanted:
            chosen = {
                name: each for name, each in scenario.items() if name in (*wanted, next(iter(scenario)))
            }
            for contender in contenders * arguments.rounds:
                uvloop.run(run_scenario(contender, chosen, results))
    print(*report.tables(results), sep="\n")
    if arguments.chart:
        arguments.chart.write_text(report.chart(results, next(iter(results))))


if __name__ == "__main__":
    main()
