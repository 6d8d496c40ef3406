"""`trimtab status`: everything that is managed, with the reason beside whatever is not ready."""

import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, NamedTuple

import typer
from typer import Option

from trimtab.cli import logs
from trimtab.cli.common import Context, Kubeconfig, Namespace, with_client
from trimtab.client import Client, Summary

_AGE_UNITS = ((86400, "d"), (3600, "h"), (60, "m"))
_COLOURS = {"True": "green", "False": "red", "Unknown": "yellow"}


class Row(NamedTuple):
    namespace: str
    name: str
    ready: str
    progress: str
    age: str
    reason: str


HEADINGS = Row(*(field.upper() for field in Row._fields))


def command(
    all_namespaces: Annotated[bool, Option("--all-namespaces", "-A", help="Look in every one.")] = False,
    namespace: Namespace = None,
    watch: Annotated[bool, Option("--watch", "-w", help="Then print a row for each change.")] = False,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """List everything that Trimtab manages, and why any of it is not ready."""
    scope = "" if all_namespaces else namespace or None
    with suppress(KeyboardInterrupt):
        with_client(kubeconfig, context, lambda client: _show(client, scope, watch))


def row_of(summary: Summary, now: float) -> Row:
    name, age = f"{summary.kind.lower()}/{summary.name}", _age(now - summary.created_at)
    ready = "Unknown" if summary.ready is None else str(summary.ready)
    return Row(summary.namespace, name, ready, summary.progress, age, summary.message)


class Table:
    """Prints rows as they come, as kubectl does, so that it works in a pipe and with any number of them."""

    def __init__(self, with_namespace: bool) -> None:
        self._first_column = 0 if with_namespace else 1
        self._widths = [len(heading) for heading in HEADINGS]
        self._widths[Row._fields.index("ready")] = max(map(len, _COLOURS))
        self._printed: dict[tuple[str, str], Row] = {}

    def add(self, rows: Iterable[Row]) -> None:
        """Prints the rows, except those that differ from their last printing only in age."""
        changed = [row for row in rows if self._printed.get(row[:2]) != row._replace(age="")]
        if changed and not self._printed:
            changed.insert(0, HEADINGS)
        for row in changed:
            self._widths = [max(width, len(cell)) for width, cell in zip(self._widths, row, strict=True)]
            self._printed[row[:2]] = row._replace(age="")
        for row in changed:
            cells = Row(*(cell.ljust(width) for cell, width in zip(row, self._widths, strict=True)))
            if row.ready in _COLOURS:
                cells = cells._replace(ready=typer.style(cells.ready, _COLOURS[row.ready]))
            typer.echo("  ".join(cells[self._first_column :]).rstrip())


async def _show(client: Client, namespace: str | None, watch: bool) -> None:
    fleet = await client.list_fleet(namespace)
    for error in fleet.errors:
        typer.echo(f"trimtab: {error}", err=True)
    table, now = Table(with_namespace=not fleet.namespace), time.time()
    table.add(sorted(row_of(each, now) for each in fleet.objects))
    if not fleet.objects:
        where = f"namespace {fleet.namespace}" if fleet.namespace else "any namespace"
        typer.echo(f"Nothing is managed in {where}.", err=True)
    if watch:
        logs.configure(logs.Level.WARNING)  # So that a lost watch is reported.
        await client.watch_fleet(fleet, lambda each: table.add([row_of(each, time.time())]))


def _age(seconds: float) -> str:
    for size, unit in _AGE_UNITS:
        if seconds >= 2 * size:
            return f"{int(seconds // size)}{unit}"
    return f"{max(int(seconds), 0)}s"
