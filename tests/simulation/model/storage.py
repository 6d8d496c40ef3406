"""The model's etcd: versioned objects and the log of their changes.

A stored object is never changed in place, so the log doubles as a record of every past state.
"""

from collections import defaultdict
from typing import NamedTuple

from tests.simulation.model.loop import now

EVERYTHING = "*"
"""In place of a plural, to listen to every type."""


class Change(NamedTuple):
    version: int
    at: float
    plural: str
    old: dict | None
    new: dict | None
    author: object
    """The Exchange that asked for it, or None for users and Kubernetes' own controllers."""

    @property
    def object(self):
        return self.new or self.old


class Storage:
    def __init__(self):
        self.version = 1
        self.compacted = 0
        self.objects = defaultdict(dict)
        self.log = defaultdict(list)
        self.author = None
        self._listeners = defaultdict(list)

    def get(self, plural, namespace, name):
        return self.objects[plural].get((namespace, name))

    def all(self, plural):
        return list(self.objects[plural].values())

    def put(self, plural, new):
        new = self._stamped(new)
        old = self.objects[plural].get(key_of(new))
        self.objects[plural][key_of(new)] = new
        self._publish(plural, old, new)
        return new

    def remove(self, plural, last):
        old = self.objects[plural].pop(key_of(last))
        last = self._stamped(last)
        self._publish(plural, old, None)
        return last

    def listen(self, plural, listener):
        self._listeners[plural].append(listener)

    def unlisten(self, plural, listener):
        self._listeners[plural].remove(listener)

    def compact(self):
        self.version += 1
        self.compacted = self.version

    def states(self, plural):
        """Every state of a collection, newest first, each with the change that led to it."""
        state = self.objects[plural]
        for change in reversed(self.log[plural]):
            yield list(state.values()), change
            state = {key: each for key, each in state.items() if key != key_of(change.object)}
            if change.old:
                state[key_of(change.old)] = change.old
        yield [], Change(0, -1.0, plural, None, None, None)

    def at_version(self, plural, version):
        return next(state for state, change in self.states(plural) if change.version <= version)

    def states_since(self, plural, moment):
        for state, change in self.states(plural):
            yield state
            if change.at < moment:
                return

    def _stamped(self, body):
        self.version += 1
        return body | {"metadata": body["metadata"] | {"resourceVersion": str(self.version)}}

    def _publish(self, plural, old, new):
        change = Change(self.version, now(), plural, old, new, self.author)
        self.log[plural].append(change)
        for listener in (*self._listeners[plural], *self._listeners[EVERYTHING]):
            listener(change)


def key_of(body):
    return body["metadata"].get("namespace", ""), body["metadata"]["name"]


def name_of(body):
    return body["metadata"]["name"]


def uid_of(body):
    return body["metadata"]["uid"]


def labels_of(body):
    return body["metadata"].get("labels", {})


def owners_of(body):
    return body["metadata"].get("ownerReferences", ())


def annotations_of(body):
    return body["metadata"].get("annotations", {})


def is_owned_by(body, owner):
    return any(each["uid"] == uid_of(owner) for each in owners_of(body))


def terminating(body):
    return "deletionTimestamp" in body["metadata"]


def ended(pod):
    return pod["status"]["phase"] in ("Succeeded", "Failed")


def condition(body, type):
    return next((each for each in body.get("status", {}).get("conditions", ()) if each["type"] == type), {})


def is_ready(body):
    return condition(body, "Ready").get("status") == "True"
