"""The promises of the rollouts, checked at every change to a child."""

from tests.simulation.model.storage import labels_of, name_of, terminating
from tests.simulation.referee import Referee
from tests.support.numaflow import sink_image
from trimtab.numaflow import labels

GOOD_VERSION, NO_LOSS = "a bad change never takes down the good version", "no message is lost"


def _vertices(child):
    return child["spec"].get("vertices", [child["spec"]])


def _is_bad(child):
    return any(word in sink_image(each) for each in _vertices(child) for word in ("crash", "stable", "slow"))


def _is_promoted(child):
    return child is not None and labels_of(child).get(labels.STATE) == "promoted"


class RolloutReferee(Referee):
    def __init__(self, world):
        super().__init__(world)
        self.waived = set()
        """What the user of this story has given up."""
        for plural in ("monovertices", "pipelines"):
            self._storage.listen(plural, self._child_changed)
        for plural in ("interstepbufferservices", "numaflowcontrollers"):
            self._storage.listen(plural, self._foundation_changed)

    def _object(self, promise, detail):
        if promise not in self.waived:
            super()._object(promise, detail)

    def _child_changed(self, change):
        old, new, name = change.old, change.new, name_of(change.object)
        if change.author is None or old is None:
            return
        if _is_promoted(new) and _is_bad(new) and not (_is_promoted(old) and _is_bad(old)):
            self._object(GOOD_VERSION, f"{name} is promoted with a bad image")
        if _is_promoted(new) and any(each.get("scale", {}).get("max") == 0 for each in _vertices(new)):
            self._object(GOOD_VERSION, f"{name} is left without pods")
        rewired = new and list(map(sink_image, _vertices(old))) != list(map(sink_image, _vertices(new)))
        ended = new is None or terminating(new)
        if (ended or (rewired and _is_promoted(new))) and self._world.numaflow.backlog.get(name):
            self._object(NO_LOSS, f"{name} had messages in its buffers")

    def _foundation_changed(self, change):
        if (
            change.author is None
            or change.old is None
            or (change.new and change.new["spec"] == change.old["spec"])
        ):
            return
        for each in self._storage.all("pipelines"):
            uses_it = each["spec"]["interStepBufferServiceName"] == name_of(change.old)
            if (uses_it or change.plural == "numaflowcontrollers") and self._world.numaflow.backlog.get(
                name_of(each)
            ):
                self._object(NO_LOSS, f"{name_of(change.old)} changed under {name_of(each)}")
