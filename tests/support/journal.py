"""Reads what the programs in `work_programs` record."""

import json


class Journal:
    """A file of JSON lines, which may still be growing. Each has an `event`, its time `at`, and a `pod`."""

    def __init__(self, path):
        self._path, self._entries, self._bytes_read = path, [], 0

    def entries(self, event, since=0, not_on=None, **details):
        with self._path.open("rb") as file:
            file.seek(self._bytes_read)
            whole_lines, newline, _ = file.read().rpartition(b"\n")
        self._bytes_read += len(whole_lines + newline)
        self._entries += map(json.loads, whole_lines.splitlines())
        wanted = ({"event": event} | details).items()
        return [
            each
            for each in self._entries
            if each["at"] >= since and each["pod"] != not_on and wanted <= each.items()
        ]

    def open_requests(self, sent_before):
        sent, answered, failed = (
            {each["sent"] for each in self.entries(f"request {state}") if each["sent"] < sent_before}
            for state in ("sent", "answered", "failed")
        )
        return sent - answered - failed
