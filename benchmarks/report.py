"""Medians and ratios, as Markdown tables and as a chart."""

import math
import statistics
from collections.abc import Iterator
from xml.sax.saxutils import escape

from benchmarks.testbed import FLOOR, TRIMTAB, Figures

Results = dict[str, dict[str, list[Figures]]]
"""By workload and then by contender, the figures of each round."""

_FIRST = ("seconds", "CPU s", "peak MiB", "writes")
_COLOURS = {FLOOR.name: "#9aa0a6", TRIMTAB.name: "#1a73e8"}


def medians(rounds: list[Figures]) -> Figures:
    names = dict.fromkeys(name for each in rounds for name in each)
    return {name: statistics.median(each.get(name, 0) for each in rounds) for name in names}


def tables(results: Results) -> Iterator[str]:
    for workload, by_contender in results.items():
        rows = {name: medians(rounds) for name, rounds in by_contender.items()}
        names = {name for row in rows.values() for name in row}
        columns = [name for name in _FIRST if name in names] + sorted(names - set(_FIRST))
        yield f"\n{workload} (in brackets: Trimtab's figure as a share of this one)\n"
        yield f"| | rounds | {' | '.join(columns)} |\n|---|--:|{'--:|' * len(columns)}"
        for name, row in rows.items():
            ours = rows.get(TRIMTAB.name, {}) if name != TRIMTAB.name else {}
            cells = (_cell(row.get(each), ours.get(each) if each in _FIRST else None) for each in columns)
            yield f"| {name} | {len(by_contender[name])} | {' | '.join(cells)} |"


def _cell(value: float | None, ours: float | None) -> str:
    if value is None:
        return ""
    if math.isinf(value):
        return "never"
    text = f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.1f}"
    return f"{text} ({ours / value:.2f})" if value and ours is not None else text


def chart(results: Results, workload: str) -> str:
    """An SVG with one panel of bars for each of time, CPU and memory."""
    rows, parts, y = {name: medians(rounds) for name, rounds in results[workload].items()}, [], 10
    for measure, title in zip(
        _FIRST, ("Until ready, seconds", "CPU, seconds", "Peak memory, MiB"), strict=False
    ):
        values = {
            name: row[measure] for name, row in rows.items() if math.isfinite(row.get(measure, math.inf))
        }
        parts.append(f'<text x="10" y="{(y := y + 20)}" font-weight="bold">{title}</text>')
        for name, value in values.items():
            width, y = 420 * value / max(values.values()), y + 22
            colour = _COLOURS.get(name, "#e8710a")
            parts += (
                f'<text x="130" y="{y}" text-anchor="end">{escape(name)}</text>',
                f'<rect x="140" y="{y - 13}" width="{width:.0f}" height="16" fill="{colour}"/>',
                f'<text x="{146 + width:.0f}" y="{y}">{value:.0f}</text>',
            )
        y += 12
    size = f'width="620" height="{y}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join((opening, f'<rect {size} fill="white"/>', *parts, "</svg>\n"))
