"""The promises of the rollouts, checked at every change to a child or a pod."""

from tests.simulation.model.loop import later
from tests.simulation.model.storage import is_ready, key_of, labels_of, name_of, terminating, uid_of
from tests.simulation.referee import Referee
from tests.support.numaflow import sink_image
from trimtab.numaflow import labels

GOOD_VERSION, NO_LOSS = "a bad change never takes down the good version", "no message is lost"
PATIENCE = 8
"""A pod that works is ready within this many seconds."""


def _vertices(child):
    return child["spec"].get("vertices", [child["spec"]])


def _images(child):
    return set(map(sink_image, _vertices(child))) - {""}


def _image(pod):
    return pod["spec"]["containers"][-1]["image"]


def _has_crashed(pod):
    containers = pod.get("status", {}).get("containerStatuses", ())
    return any("terminated" in each.get("lastState", {}) for each in containers)


def _is_promoted(child):
    return child is not None and labels_of(child).get(labels.STATE) == "promoted"


class RolloutReferee(Referee):
    def __init__(self, world):
        super().__init__(world)
        self.waived = set()
        """What the user of this story has given up."""
        self._failing = {}
        """The image of each pod that crashed or did not start, and has not been ready since. By UID."""
        self._unproven = {}
        """Each image that was promoted while no pod of it was ready, with the name of the child."""
        self._storage.listen("pods", self._pod_changed)
        for plural in ("monovertices", "pipelines"):
            self._storage.listen(plural, self._child_changed)
        for plural in ("interstepbufferservices", "numaflowcontrollers"):
            self._storage.listen(plural, self._foundation_changed)

    def _object(self, promise, detail):
        if promise not in self.waived:
            super()._object(promise, detail)

    def _pod_changed(self, change):
        if (pod := change.new) is None:
            return
        if change.old is None:
            later(PATIENCE, self._has_started, pod)
        if is_ready(pod):
            self._failing.pop(uid_of(pod), None)
            self._unproven.pop(_image(pod), None)
        elif _has_crashed(pod):
            self._fails(pod)

    def _has_started(self, created):
        pod = self._storage.get("pods", *key_of(created))
        if pod and uid_of(pod) == uid_of(created) and not (is_ready(pod) or terminating(pod)):
            self._fails(pod)

    def _fails(self, pod):
        self._failing[uid_of(pod)] = _image(pod)
        if child := self._unproven.pop(_image(pod), None):
            self._object(GOOD_VERSION, f"{child} was promoted, and then {name_of(pod)} failed")

    def _is_put_in_service(self, name, image):
        """A version may be promoted before its pods have run. It is then judged once they do."""
        if image in self._failing.values():
            self._object(GOOD_VERSION, f"{name} is promoted, though pods of {image} have failed")
        elif not any(is_ready(pod) and _image(pod) == image for pod in self._storage.all("pods")):
            self._unproven[image] = name

    def _child_changed(self, change):
        old, new, name = change.old, change.new, name_of(change.object)
        if change.author is None or old is None:
            return
        if _is_promoted(new):
            for image in sorted(_images(new) - (_images(old) if _is_promoted(old) else set())):
                self._is_put_in_service(name, image)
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
