"""Checks, on every request and every dial, the promises that hold for any kind. A subclass adds a kind's."""

import asyncio

from tests.simulation.manifests import owner_of
from tests.simulation.model.loop import now
from tests.simulation.model.storage import name_of


class BrokenPromise(AssertionError):
    def __init__(self, promise, detail):
        super().__init__(f"{promise}: {detail}")
        self.promise = promise


class Referee:
    def __init__(self, world):
        self._world, self._storage = world, world.storage
        self._broken = None
        self._deadlines, self._first_late_dials = {}, {}
        asyncio.get_running_loop().set_exception_handler(self._callback_failed)

    def watch(self, process, network):
        connection = process.connection
        connection.on_send.append(lambda exchange: self._sent(process, exchange))
        connection.on_reply.append(lambda exchange: self._note_renewal(process, exchange))
        network.on_dial.append(lambda container, call: self._dialled(process, container, call))
        process.task.add_done_callback(lambda _: self._stays_up(process))

    def blow_whistle(self):
        if self._broken:
            raise self._broken

    def objection_to_write(self, process, exchange):
        """The broken promise and how it was broken, or None."""

    def objection_to_call(self, process, container, call):
        """The same for a call that changes something in Ray."""

    def _object(self, promise, detail):
        # Not raised here: the operator would catch it, as it must catch anything.
        self._world.note(f"BROKEN {promise}: {detail}")
        self._broken = self._broken or BrokenPromise(promise, detail)
        for process in self._world.everyone:
            process.kill()

    def _sent(self, process, exchange):
        if not exchange.is_write or exchange.route.plural == "leases":
            return
        self._holds_the_lease(process, str(exchange))
        is_report = exchange.route.plural == "events" or exchange.route.subresource == "status"
        if not is_report and (objection := self.objection_to_write(process, exchange)):
            self._object(*objection)

    def _dialled(self, process, container, call):
        if call.method != "GET":
            self._holds_the_lease(process, f"{call.method} {call.path}")
            if objection := self.objection_to_call(process, container, call):
                self._object(*objection)
        # A read changes nothing, so one may slip out as a suspended process wakes. Polling on is wrong.
        deadline = self._deadlines.get(process, -1)
        overdue = process.options.lease and now() > deadline
        if overdue and now() > self._first_late_dials.setdefault((process, deadline), now()):
            self._object("a standby is idle", f"{process.options.identity} dialled {name_of(container.pod)}")
        if owner_of(container.pod) is None:
            self._object("touches only its own", f"it dialled {name_of(container.pod)}")

    # Stays up.

    def logged_error(self, entry):
        self._object("stays up", f"it logged an error: {entry['event']}\n{entry.get('exception', '')}")

    def _callback_failed(self, _, context):
        """In the operator or in the model. The loop would only print it, and go on."""
        self._object("stays up", f"{context['message']}: {context.get('exception')!r}")

    def _stays_up(self, process):
        if not process.told_to_end or not process.task.cancelled():
            ending = "a cancellation" if process.task.cancelled() else repr(process.task.exception())
            self._object("stays up", f"{process.options.identity} ended with {ending}")

    def _note_renewal(self, process, exchange):
        if exchange.route.plural == "leases" and exchange.is_write and exchange.reply.code == 200:
            self._deadlines[process] = exchange.sent_at + process.options.lease_timings.renew_deadline

    def _holds_the_lease(self, process, what):
        if process.options.lease is None:
            return
        who, lease = process.options.identity, self._storage.get("leases", *process.options.lease)
        if now() > self._deadlines.get(process, -1):
            self._object("no write past the renew deadline", f"{who} started {what}")
        elif lease["spec"]["holderIdentity"] != who:
            self._object("no write past the renew deadline", f"{who} started {what} under another's lease")
