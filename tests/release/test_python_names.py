"""Everything public in `trimtab.sandbox`, and the Python names that a release's docs show."""

import dataclasses
import inspect
import re
from importlib import import_module

from tests.release.golden import assert_kept, each_release, members, recorded

IN_THE_DOCS = (
    "trimtab.health.logs.LogReader",
    "trimtab.health.logs.Recogniser",
    "trimtab.health.logs.COMMON",
    "trimtab.health.symptoms.symptoms_of",
    "trimtab.health.diagnosis.conclude",
    "trimtab.cli.catalogue.KINDS",
)


def describe_names():
    exported = [f"trimtab.sandbox.{name}" for name in import_module("trimtab.sandbox").__all__]
    return {path: _describe(_find(path)) for path in (*exported, *IN_THE_DOCS)}


def _find(path):
    module, _, name = path.rpartition(".")
    return getattr(import_module(module), name)


def _describe(thing):
    if not inspect.isclass(thing):
        return _signature(thing) if callable(thing) else {}
    if issubclass(thing, Exception):
        return {"caught as": members(each.__name__ for each in thing.__mro__)}
    names = [name for name in dir(thing) if name[0] != "_" or name in ("__enter__", "__exit__")]
    described = {"members": {name: _member(thing, name) for name in names}}
    if dataclasses.is_dataclass(thing):
        attributes = [each.name for each in dataclasses.fields(thing)]
        described |= _signature(thing)
    else:  # Making an instance would start a sandbox.
        attributes = re.findall(r"self\.([a-z]\w*)(?::.*)? = ", inspect.getsource(thing))
    described["members"] |= {name: {"method": False} for name in attributes}
    return described


def _member(owner, name):
    member = getattr(owner, name)
    return {"method": True} | _signature(member) if inspect.isroutine(member) else {"method": False}


def _signature(function):
    parameters = {}
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            parameters[each.kind.description] = {"optional": True}
            continue
        facts = parameters[each.name] = {}
        if each.kind is not each.KEYWORD_ONLY:
            facts["position"] = position
        if each.kind is not each.POSITIONAL_ONLY:
            facts["by name"] = True
        if each.default is not each.empty:
            facts["optional"] = True
            if each.default is None or isinstance(each.default, str | int | float | tuple):
                facts["default"] = each.default
    return {"parameters": parameters, "async": inspect.iscoroutinefunction(function)}


def _new_obligations(then, now, path):
    """The parameters that an old call does not pass, and that have no default."""
    for name, facts in now.get("parameters", {}).items():
        if "parameters" in then and name not in then["parameters"] and "optional" not in facts:
            yield f"{path}({name})"
    for name, member in then.get("members", {}).items():
        yield from _new_obligations(member, now["members"][name], f"{path}.{name}")


@each_release
def test_every_call_that_worked_still_binds(release):
    then = recorded(release, "python-names")
    now = {path: _describe(_find(path)) for path in then}
    assert_kept(then, now)
    assert [each for path in then for each in _new_obligations(then[path], now[path], path)] == []


def test_the_log_reader_of_the_docs_still_reads():
    reader, recogniser, common = map(_find, IN_THE_DOCS[:3])
    read = reader((recogniser(r"Handshake request not received", advice="Upgrade Numaflow."), *common))
    assert read("Error: Handshake request not received").advice == "Upgrade Numaflow."
    assert read("exec /app: exec format error").quote == "exec format error"
