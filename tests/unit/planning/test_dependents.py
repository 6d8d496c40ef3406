"""A dependent whose edits are reverted."""

from tests.simulation.model.apiserver import merged
from trimtab.model.meta import Meta
from trimtab.numaflow.api.others import PIPELINE, Content
from trimtab.planning import dependents

WANTED = dependents.Dependent(PIPELINE, "p", {"spec": {"known": 1, "misspelt": 2}}, "", reverts_edits=True)


class Stored:
    """An object under a CRD that drops one field and gives another a default."""

    def __init__(self):
        body = dependents.create(WANTED, PIPELINE, Content(Meta("owner"))).body
        self.spec, self.annotations, self.generation = None, body["metadata"]["annotations"], 0
        self.store(body["spec"])

    def store(self, spec):
        spec = {"defaulted": 3} | merged(spec, {"misspelt": None})
        self.spec, self.generation = spec, self.generation + (spec != self.spec)

    def settle(self):
        """Applies updates until none is left, and returns how many that took."""
        for writes in range(5):
            view = Content(Meta("p", generation=self.generation, annotations=self.annotations), self.spec)
            if (patch := dependents.update(WANTED, view)) is None:
                return writes
            self.annotations = merged(self.annotations, patch.changes["metadata"].get("annotations", {}))
            self.store(merged(self.spec, patch.changes.get("spec", {})))
        raise AssertionError("it never rests")


def test_defaults_and_dropped_fields_are_no_edits():
    stored = Stored()
    assert (stored.settle(), stored.generation) == (1, 1)


def test_an_edit_is_undone_whether_or_not_the_receipt_is_complete():
    for settled_before in (False, True):
        stored = Stored()
        if settled_before:
            stored.settle()
        stored.store(stored.spec | {"known": 9, "added": 4})
        stored.settle()
        assert stored.spec == {"known": 1, "defaulted": 3}
