"""The Leases that kubelets renew. They are worked out when read, so an idle history costs nothing."""

import math
from datetime import UTC, datetime

from tests.simulation.model.loop import EPOCH, now
from tests.simulation.model.storage import name_of

NAMESPACE = "kube-node-lease"
RENEW_EVERY = 10


class NodeLeases:
    def __init__(self, server):
        self._storage = server.storage
        self._phases, self._gaps = {}, {}
        self._api_outages = []
        server.derived["leases", NAMESPACE] = self._all

    def add(self, name):
        self._phases[name] = len(self._phases) * 3.7 % RENEW_EVERY
        self._gaps[name] = []

    def stop(self, name):
        self._gaps[name].append((now(), math.inf))

    def resume(self, name):
        began, _ = self._gaps[name].pop()
        self._gaps[name].append((began, now()))

    def stop_all(self, seconds):
        """The API server is out for the kubelets too."""
        self._api_outages.append((now(), now() + seconds))

    def was_stopped(self, name, since, until):
        """Whether its kubelet was silent for all of that time."""
        return any(began <= since and until < ended for began, ended in self._gaps[name])

    def longest_gap(self, name, since):
        """The greatest age that the Lease has had from `since` until now."""
        ends = (min(ended + RENEW_EVERY, now()) for _, ended in (*self._gaps[name], *self._api_outages))
        moments = (end - back for end in ends for back in range(RENEW_EVERY + 1) if end - back >= since)
        return max((moment - self.renewed_at(name, moment) for moment in moments), default=0)

    def renewed_at(self, name, moment):
        while True:
            moment -= (moment - self._phases[name]) % RENEW_EVERY
            gaps = (*self._gaps[name], *self._api_outages)
            missed = [began for began, ended in gaps if began <= moment < ended]
            if not missed:
                return moment
            moment = min(missed) - 0.001

    def _all(self):
        return [self._lease(name_of(node)) for node in self._storage.all("nodes")]

    def _lease(self, name):
        renewed = datetime.fromtimestamp(EPOCH + round(self.renewed_at(name, now()), 3), UTC)
        version = str(int(renewed.timestamp()))
        metadata = {"namespace": NAMESPACE, "name": name, "uid": f"lease-{name}", "resourceVersion": version}
        spec = {"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": f"{renewed:%FT%T.%f}Z"}
        return {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec}
