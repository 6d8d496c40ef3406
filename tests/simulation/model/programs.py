"""A container that runs something other than Ray, and is never restarted."""

import asyncio

from tests.simulation.model.apiserver import stamp

KILLED = 137


class Program:
    """`work` is a coroutine, which returns the exit code and the termination message."""

    def __init__(self, name, work, on_exit):
        self.exit_code = None
        self._name, self._on_exit = name, on_exit
        self._state = {"running": {"startedAt": stamp()}}
        self._task = asyncio.create_task(work)
        self._task.add_done_callback(lambda task: task.cancelled() or self._exit(*task.result()))

    @property
    def status(self):
        return {"name": self._name, "state": self._state, "ready": self.exit_code is None, "restartCount": 0}

    def kill(self):
        self._task.cancel()
        self._exit(KILLED, "")

    def _exit(self, code, message):
        if self.exit_code is None:
            end = {"exitCode": code, "reason": "Error" if code else "Completed", "message": message}
            self.exit_code = code
            self._state = {"terminated": self._state["running"] | end | {"finishedAt": stamp()}}
            self._on_exit()
