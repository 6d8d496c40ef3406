"""Whatever has moved or been renamed since a release still imports under the name that it had there."""

import dataclasses
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from tests.release.golden import each_release, recorded

_LINES = (Path(__file__).parent / "removed-names.txt").read_text().splitlines()[1:]
REMOVED = {(module, name) for module, *names in map(str.split, _LINES) for name in names}


@each_release
def test_every_name_of_every_module_still_imports(release):
    modules = recorded(release, "python-modules")
    missing = {
        (module, name)
        for module, names in modules.items()
        for name in names
        if not hasattr(import_module(module), name)
    }
    assert missing == {(module, name) for module, name in REMOVED if name in modules.get(module, ())}


def test_an_old_name_is_the_same_object_as_the_new_one():
    from trimtab.model.asks import Answer, Outcome
    from trimtab.ray.cluster.gang.volcano import POD_GROUP

    from trimtab.model import companions
    from trimtab.planning import dependents, requests
    from trimtab.ray.cluster.workers import plan_workers

    assert (Answer, companions.Companion) == (requests.Result, dependents.Dependent)
    assert Outcome.UNASKED is Outcome.NOT_SENT
    assert POD_GROUP.kind == "PodGroup"
    assert plan_workers.__module__ == "trimtab.ray.cluster.workers.groups"


def test_the_classes_that_the_docs_showed_take_their_old_arguments():
    from trimtab.model.conditions import Cause
    from trimtab.model.observed import Kind, Observed
    from trimtab.model.plan import Plan

    from trimtab.health.diagnosis import Diagnosis
    from trimtab.ray.cluster.feature import Feature

    observed = Observed(None, 0, setbacks={"a": 1}, answers={"b": 2}, surroundings={"c": [3]})
    assert (observed.backoffs, observed.results, observed.secondary) == ({"a": 1}, {"b": 2}, {"c": [3]})
    assert (observed.setbacks, observed.answers, observed.around("c")) == ({"a": 1}, {"b": 2}, [3])
    assert dataclasses.replace(Plan(asks=[1]), asks=[2]).asks == [2] == Diagnosis(asks=[2]).requests
    assert Kind(None, [], print, delegates=1, surroundings=[2]).nested == 1
    assert Feature(companions=print).dependents is print
    assert Cause("TheirOwnReason", "Summary.", "Advice.").transient is False


def test_a_name_that_never_existed_is_still_an_error():
    with pytest.raises(ImportError):
        from trimtab.model.asks import Nonsense  # noqa: F401
    with pytest.raises(ImportError):
        import_module("trimtab.model.nonsense")


def test_an_old_module_imports_first_in_a_new_process():
    subprocess.run([sys.executable, "-c", "from trimtab.engine.vitals import Census"], check=True)
