"""A model of `trimtab/ray/job/programs/submit.py`, led like it by its container's variables."""

import asyncio

from msgspec.json import decode

from tests.simulation.model.loop import now
from tests.simulation.model.ray_jobs import ENDED
from tests.simulation.model.storage import annotations_of, labels_of, uid_of
from trimtab.engine.polling.dialer import BadReply, Call, Refused, Silent
from trimtab.ray.job.programs.submit import FINAL, PATIENCE_SECONDS, POLL_SECONDS

START_SECONDS = 2
"""Importing Ray takes a while."""


class Hopeless(Exception):
    pass


class Submitter:
    def __init__(self, world, container, spec):
        self._world, self._container, self._network = world, container, world.new_network()
        self._env = {each["name"]: each.get("value") for each in spec["env"]}
        self._job_path = f"/api/jobs/{decode(self._env['TRIMTAB_JOB'])['submission_id']}"

    async def main(self):
        await asyncio.sleep(START_SECONDS)
        try:
            await self._run(await self._permitted_session())
        except Hopeless as error:
            return FINAL, str(error)
        return 0, ""

    async def _permitted_session(self):
        session = self._env.get("TRIMTAB_SESSION")
        while session is None:
            await asyncio.sleep(0.5)
            if self._container.machine.reports:  # It is the kubelet that writes the annotations to a file.
                session = annotations_of(self._container.pod).get("trimtab/session")
        return session

    async def _run(self, session):
        seen, heard_at = False, now()
        while True:
            try:
                if not (status := await self._status()):
                    if seen or not await self._is_in(session):
                        raise Hopeless("The head was lost, or the job was deleted.")
                    await self._submit()
                if status in ENDED:
                    return
                seen, heard_at = True, now()
            except (Refused, Silent, BadReply) as error:
                if now() - heard_at > PATIENCE_SECONDS:
                    raise Hopeless("Ray's dashboard gives no answer.") from error
            await asyncio.sleep(POLL_SECONDS)

    async def _is_in(self, session):
        return (await self._call("GET", "/api/version"))["session_name"] == session

    async def _status(self):
        try:
            return (await self._call("GET", self._job_path))["status"]
        except BadReply as error:
            if error.status != 404:
                raise
            return ""

    async def _submit(self):
        try:
            await self._call("POST", "/api/jobs/", self._env["TRIMTAB_JOB"].encode())
        except BadReply as error:
            if error.status != 400:
                raise
            if not await self._status():
                raise Hopeless(f"Ray refused the job: {error.complaint.splitlines()[-1]}") from error

    async def _call(self, method, path, body=None):
        host, port = self._env["RAY_DASHBOARD_ADDRESS"].split(":")
        call = Call(method, host, int(port), path, {}, body)
        if host == "127.0.0.1":
            return decode(await self._network.send_within(self._container, call))
        if not self._container.machine.reachable:
            raise Silent("the network is unreachable")
        return decode(await self._network.send(call._replace(ip=self._resolve(host))))

    def _resolve(self, host):
        name, namespace, *_ = host.split(".")
        storage, containers = self._world.storage, self._world.kubelets.containers
        service = storage.get("services", namespace, name)
        for pod in storage.all("pods") if service else ():
            if service["spec"]["selector"].items() <= labels_of(pod).items() and uid_of(pod) in containers:
                return containers[uid_of(pod)].ip
        raise Silent("the name does not resolve")
