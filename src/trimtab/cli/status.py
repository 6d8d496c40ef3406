"""`trimtab status`: everything that is managed, with the reason beside whatever is not ready."""

import asyncio
import random
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Annotated, NamedTuple

import typer

from trimtab.cli import logs
from trimtab.cli.catalogue import EVERY_KIND, KINDS, Entry
from trimtab.cli.connection import Context, Kubeconfig, connect, fail
from trimtab.cli.report import is_current, verdict_in, warnings_in
from trimtab.kube.api import Api
from trimtab.kube.errors import ApiError, KubeError
from trimtab.kube.reflector import Reflector
from trimtab.kube.store import Store
from trimtab.model.core import Custom
from trimtab.model.text import clean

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
    all_namespaces: Annotated[
        bool, typer.Option("--all-namespaces", "-A", help="Look in every one.")
    ] = False,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", help="The default is the context's.")
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Then print a row for each change.")] = False,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """List everything that Trimtab manages, and why any of it is not ready."""
    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(_show(kubeconfig, context, "" if all_namespaces else namespace or None, watch))
    except KubeError as error:
        fail(str(error))


def row_of(entry: Entry, subject: Custom, now: float, gone: bool = False) -> Row:
    status = subject.stored_status()
    verdict = verdict_in(status)
    if gone or subject.terminating:
        ready, reason = "False", "Deleted" if gone else "Deleting"
    elif verdict is None and "lastScheduleTime" in status:
        ready, reason = "Unknown", "It has no Ready condition, which only Trimtab's CRD keeps."
    elif verdict is None:
        ready, reason = "Unknown", "No operator has written a Ready condition."
    elif not is_current(subject):
        ready, reason = "Unknown", "The operator has not seen the latest spec."
    else:
        shown = warnings_in(status) if verdict.ready else [verdict]
        ready, reason = str(verdict.ready), " ".join(f"{each.reason}: {each.summary}" for each in shown)
    name = f"{entry.kind.resource.kind.lower()}/{subject.name}"
    progress = clean(entry.progress(status), 40)
    return Row(subject.key.namespace, name, ready, progress, _age(now - subject.created_at), reason)


class Table:
    """Prints rows as they come, as kubectl does, so that it works in a pipe and with any number of them."""

    def __init__(self, with_namespace: bool) -> None:
        self._first_column = 0 if with_namespace else 1
        self._widths = [len(heading) for heading in HEADINGS]
        self._widths[Row._fields.index("ready")] = max(map(len, _COLOURS))
        self._printed: dict[tuple[str, str], Row] = {}

    def add(self, rows: Iterable[Row]) -> None:
        """Skips a row that differs from its last printing only in age."""
        news = [row for row in rows if self._printed.get(row[:2]) != row._replace(age="")]
        if news and not self._printed:
            news.insert(0, HEADINGS)
        for row in news:
            self._widths = [max(width, len(cell)) for width, cell in zip(self._widths, row, strict=True)]
            self._printed[row[:2]] = row._replace(age="")
        for row in news:
            cells = Row(*(cell.ljust(width) for cell, width in zip(row, self._widths, strict=True)))
            if row.ready in _COLOURS:
                cells = cells._replace(ready=typer.style(cells.ready, _COLOURS[row.ready]))
            typer.echo("  ".join(cells[self._first_column :]).rstrip())


async def _show(kubeconfig: str | None, context: str | None, namespace: str | None, watch: bool) -> None:
    """An empty namespace means all of them, and None the context's."""
    async with connect(kubeconfig, context) as connection:
        scope = connection.namespace if namespace is None else namespace
        listed = await _list(connection.api, scope)
        table, now = Table(with_namespace=not scope), time.time()
        table.add(sorted(row_of(entry, each, now) for entry, subjects in listed for each in subjects))
        if not any(subjects for _, subjects in listed):
            typer.echo(
                f"Nothing is managed in {f'namespace {scope}' if scope else 'any namespace'}.", err=True
            )
        if watch:
            logs.configure(logs.Level.WARNING)  # A watch that is lost says so, and resumes.
            await asyncio.gather(*(_follow(connection.api, scope, table, *each) for each in listed))


async def _list(api: Api, scope: str) -> list[tuple[Entry, list[Custom]]]:
    """A kind that is not installed or not allowed is left out, unless all of them are."""
    listed, refusals = [], []
    for entry in EVERY_KIND:
        resource = entry.kind.resource
        try:
            listed.append((entry, await api.list(resource, scope)))
        except ApiError as error:
            # Who uses Ray alone has been given no rights to the rest, and need not hear of it.
            if error.code == 404 or (error.code == 403 and entry not in KINDS):
                continue
            refusals.append(clean(f"cannot list {resource}: {error}"))
    if not listed:
        fail(refusals[0] if refusals else "the CRDs are not installed: trimtab crds | kubectl apply -f -")
    for refusal in refusals:
        typer.echo(f"trimtab: {refusal}", err=True)
    return listed


async def _follow(api: Api, scope: str, table: Table, entry: Entry, known: Sequence[Custom]) -> None:
    store = Store[Custom]()
    for subject in known:  # So that one which goes before the watch begins is still seen to go.
        store.learn(subject)
    store.listen(partial(_changed, table, entry))
    await Reflector(api, entry.kind.resource, store, scope, random.Random()).run()


def _changed(table: Table, entry: Entry, old: Custom | None, new: Custom | None) -> None:
    if subject := new or old:
        table.add([row_of(entry, subject, time.time(), gone=new is None)])


def _age(seconds: float) -> str:
    for size, unit in _AGE_UNITS:
        if seconds >= 2 * size:
            return f"{int(seconds // size)}{unit}"
    return f"{max(int(seconds), 0)}s"
