"""Runs Trimtab, any other operators and the floor in turn, several times, and prints medians and ratios."""

import argparse
import shlex
import sys
from collections import defaultdict
from pathlib import Path

import uvloop

from benchmarks import healing, report
from benchmarks.testbed import FLOOR, TRIMTAB, Contender, new_testbed
from benchmarks.workloads import SCENARIOS, WITH_A_FLOOR, Workload

WORKLOADS = [name for scenario in SCENARIOS for name in scenario] + [healing.NAME]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "workloads", nargs="*", metavar="WORKLOAD", help=f"of {', '.join(WORKLOADS)}; default: all"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peer-rounds", type=int, help="default: as many as --rounds")
    parser.add_argument(
        "--peer",
        action="append",
        default=[],
        metavar="NAME=COMMAND",
        help="another operator, or another build of this one, as in old='PATH/TO/trimtab run'",
    )
    parser.add_argument("--peer-crds", type=Path, help="a file or folder of the CRDs to run the peers under")
    parser.add_argument(
        "--only",
        action="append",
        default=[],
        metavar="NAME",
        help="run just these contenders: floor, trimtab, a peer, or fast (in healing alone)",
    )
    parser.add_argument("--chart", type=Path, help="where to draw the first workload, as SVG")
    parser.add_argument(
        "--limit", type=float, default=healing.LIMIT_SECONDS, help="seconds after which healing gives up"
    )
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the logs of healing's rounds")
    arguments = parser.parse_args()
    if unknown := set(arguments.workloads) - set(WORKLOADS):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    if any(not each.partition("=")[2].strip() for each in arguments.peer):
        parser.error("--peer takes NAME=COMMAND")
    known = {each.name for each in (FLOOR, TRIMTAB, healing.FAST, *peers(arguments))}
    if unknown := set(arguments.only) - known:
        parser.error(f"no such contender: {', '.join(sorted(unknown))}")
    return arguments


def peers(arguments: argparse.Namespace) -> list[Contender]:
    named = (each.partition("=") for each in arguments.peer)
    return [Contender(name, shlex.split(command), arguments.peer_crds, True) for name, _, command in named]


def turns(arguments: argparse.Namespace, *ours: Contender) -> list[Contender]:
    """The contenders alternate, so that a drift in the machine's speed affects all alike."""
    peer_rounds = arguments.rounds if arguments.peer_rounds is None else arguments.peer_rounds
    return [
        each
        for done in range(max(arguments.rounds, peer_rounds))
        for each in (*ours, *peers(arguments))
        if done < (peer_rounds if each.is_peer else arguments.rounds)
        and each.name in (arguments.only or [each.name])
    ]


async def run_scenario(contender: Contender, scenario: dict[str, Workload], results: report.Results) -> None:
    scenario = {
        name: each for name, each in scenario.items() if contender != FLOOR or name.startswith(WITH_A_FLOOR)
    }
    if scenario:
        async with new_testbed(contender) as testbed:
            for name, workload in scenario.items():
                results[name][contender.name].append(figures := await workload(testbed))
                print(name, contender.name, {k: round(v, 1) for k, v in figures.items()}, file=sys.stderr)


def run_healing(arguments: argparse.Namespace) -> None:
    rounds = defaultdict(list)
    for contender in turns(arguments, TRIMTAB, healing.FAST):
        print(healing.NAME, contender.name, file=sys.stderr)
        rounds[contender.name].append(healing.run_round(contender, arguments.limit, arguments.keep))
    if rounds:
        print(*healing.table(rounds, arguments.limit), sep="\n")


def main() -> None:
    arguments = parse_arguments()
    wanted = arguments.workloads or WORKLOADS
    results: report.Results = defaultdict(lambda: defaultdict(list))
    for scenario in SCENARIOS:
        if scenario.keys() & wanted:
            chosen = {
                name: each for name, each in scenario.items() if name in (*wanted, next(iter(scenario)))
            }
            for contender in turns(arguments, FLOOR, TRIMTAB):
                uvloop.run(run_scenario(contender, chosen, results))
    print(*report.tables(results), sep="\n")
    if arguments.chart and results:
        arguments.chart.write_text(report.chart(results, next(iter(results))))
    if healing.NAME in wanted:
        run_healing(arguments)


if __name__ == "__main__":
    main()
