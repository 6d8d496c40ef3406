"""Looks at one object with the caller's credentials, and lets the operator's planner judge it.

The plan is only read, never carried out. So `explain` needs no operator, and cannot disagree with one
that sees the same things. Whatever the caller may not read becomes a note, not an error.
"""

import asyncio
from collections.abc import Awaitable
from dataclasses import replace
from typing import TypeVar

from trimtab.kube.api import Api
from trimtab.kube.errors import ApiError, KubeError
from trimtab.kube.transport import ApiRequest
from trimtab.model.core import EVENT, NODE, Custom, Event
from trimtab.model.meta import Resource, View
from trimtab.model.pod import POD
from trimtab.planning.kind import Kind, NestedWatch, Watch
from trimtab.planning.observed import Observed
from trimtab.planning.plan import Plan
from trimtab.planning.requests import Outcome, PodId, ReadChildEvents, ReadEvents, ReadLog, Request, Result

ROUNDS = 4
"""An answer can lead to another question: an empty log, say, to the pod's events."""
PLANNER_LOG_LINES = 200
LOG_BYTES = 4 * 1024 * 1024

T = TypeVar("T")


class Survey:
    def __init__(self, api: Api, kind: Kind, subject: Custom, now: float) -> None:
        self._api, self.kind, self.subject, self.now = api, kind, subject, now
        self.unread: dict[str, str] = {}
        """What could not be read, and why."""
        self._absent: dict[Resource[View], str] = {}

    async def observe(self) -> Observed:
        """`children` has no entry for a type that could not be listed."""
        watches = self.kind.watches
        lists = await asyncio.gather(*map(self._children, watches))
        children = {w.resource: found for w, found in zip(watches, lists, strict=True) if found is not None}
        if self.kind.nested is not None:
            await self._add_delegates(self.kind.nested, children)
        observed = Observed(self.subject, self.now, children=children, unavailable=self._absent)
        # Nodes are many, and matter only when a pod is in trouble.
        if all(pod.ready and not pod.terminating for pod in observed.related(POD)):
            return observed
        nodes = await self._attempt("nodes", self._api.list(NODE))
        return replace(observed, nodes=None if nodes is None else {node.name: node for node in nodes})

    def can_judge(self, observed: Observed) -> bool:
        """Whether the caller could list what the planner cannot do without."""
        nested = self.kind.nested
        if self.kind.secondary:
            return False  # Its plan depends on the operator's configuration, which the caller need not see.
        essential = [nested.resource, POD] if nested else [self.kind.watches[0].resource]
        return all(resource in observed.children for resource in essential)

    async def dry_run(self, observed: Observed) -> Plan:
        results: dict[Request, Result] = {}
        for _ in range(ROUNDS):
            plan = self.kind.plan(replace(observed, results=results))
            requests = [ask for ask in plan.requests if ask not in results]
            if not requests:
                break
            results |= zip(requests, await asyncio.gather(*map(self._answer, requests)), strict=True)
        return plan

    async def log(self, pod: PodId, container: str, previous: bool, lines: int) -> str | None:
        query = {"container": container, "previous": str(previous).lower()}
        query |= {"tailLines": str(lines), "limitBytes": str(LOG_BYTES)}
        request = ApiRequest("GET", POD.path(*pod.key, "log"), query)
        body = await self._attempt(f"the log of {pod.key.name}/{container}", self._api.send(request))
        return None if body is None else body.decode(errors="replace")

    async def warnings(self, uid: str) -> tuple[Event, ...] | None:
        query = {"fieldSelector": f"involvedObject.uid={uid},type=Warning"}
        events = await self._attempt("events", self._api.list(EVENT, self.subject.key.namespace, query))
        return None if events is None else tuple(sorted(events, key=lambda event: event.last_seen))

    async def _add_delegates(self, nested: NestedWatch, children: dict[Resource[View], list[View]]) -> None:
        if (candidates := await self._list(nested.resource, "")) is None:
            return
        named = set(nested.named_by(self.subject))
        found = [each for each in candidates if each.name in named or each.is_owned_by(self.subject)]
        children[nested.resource] = found
        for watch in nested.watches:
            selector = f"{watch.label} in ({','.join(each.name for each in found)})"
            if (theirs := await self._list(watch.resource, selector) if found else []) is not None:
                children.setdefault(watch.resource, []).extend(theirs)

    async def _children(self, watch: Watch) -> list[View] | None:
        selector = f"{watch.label}={self.subject.name}" if watch.label_names_parent else watch.label
        if (found := await self._list(watch.resource, selector)) is None:
            return None
        return [child for child in found if watch.label_names_parent or child.is_owned_by(self.subject)]

    async def _list(self, resource: Resource[View], selector: str) -> list[View] | None:
        try:
            return await self._api.list(resource, self.subject.key.namespace, {"labelSelector": selector})
        except ApiError as error:
            if error.code == 404:
                self._absent[resource] = error.message
            else:
                self.unread[str(resource)] = _why(error)
            return None

    async def _answer(self, ask: Request) -> Result:
        match ask:
            case ReadLog():
                text = await self.log(ask.pod, ask.container, ask.previous, PLANNER_LOG_LINES)
                if text is not None:
                    return Result(Outcome.ANSWERED, self.now, ask.parse(text))
            case ReadEvents():
                if (events := await self.warnings(ask.pod.uid)) is not None:
                    return Result(Outcome.ANSWERED, self.now, events)
            case ReadChildEvents():
                if (events := await self.warnings(ask.uid)) is not None:
                    return Result(Outcome.ANSWERED, self.now, events)
            case _:
                self.unread["what the pods say of themselves"] = "only the operator dials pods"
        return Result(Outcome.NOT_SENT, self.now)

    async def _attempt(self, what: str, read: Awaitable[T]) -> T | None:
        try:
            return await read
        except KubeError as error:
            self.unread[what] = _why(error)
            return None


def _why(error: KubeError) -> str:
    return "you are not allowed to" if isinstance(error, ApiError) and error.code == 403 else str(error)
