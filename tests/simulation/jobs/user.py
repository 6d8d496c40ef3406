"""The person behind a RayJob in InteractiveMode, who submits once to each cluster that waits."""

from msgspec.json import encode

from tests.simulation.jobs.manifests import INTERACTIVE, cluster_name_of, phase_of
from tests.simulation.model.controllers import Controller
from tests.simulation.model.storage import key_of, uid_of
from trimtab.engine.polling.dialer import Call


class InteractiveUser(Controller):
    def __init__(self, world):
        super().__init__(world.server, 1, ["rayjobs", "pods"])
        self._world, self._served = world, set()

    def sync(self):
        for job in self.storage.all("rayjobs"):
            attempt = uid_of(job), cluster_name_of(job)
            waits = job["spec"]["submissionMode"] == INTERACTIVE and phase_of(job) == "Waiting"
            if waits and attempt not in self._served and (head := self._world.listening_head(job)):
                self._served.add(attempt)
                job_id = self._world.fresh_name("by-hand")
                body = encode({"submission_id": job_id, "entrypoint": self._world.setup.entrypoint})
                self.server.patch("rayjobs", *key_of(job), {"spec": {"jobId": job_id}})
                self._world.job_api(head, Call("POST", head.ip, 8265, "/api/jobs/", {}, body))
