"""Steady requests to a Service, from a pod, through the cluster's own DNS and kube-proxy."""

from collections import Counter

from tests.support.manifests import template
from tests.support.waiting import eventually

_PROGRAM = """
import signal, socket, sys, time, urllib.parse, urllib.request
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
url = urllib.parse.urlsplit(sys.argv[1])
for _ in range(15):  # kube-proxy writes its rules once a second, so a new Service refuses at first.
    try:
        socket.create_connection((url.hostname, url.port or 80), 1).close()
        break
    except OSError:
        time.sleep(0.2)
for _ in range(int(sys.argv[2])):
    try:
        for line in urllib.request.urlopen(sys.argv[1], timeout=30):
            print(line.decode().strip(), flush=True)
    except Exception as error:
        print("FAILED", time.strftime("%T"), repr(error), flush=True)
    time.sleep(0.2)
print("DONE", flush=True)
"""


class Load:
    """Each request has a connection of its own. The pod's log has each line of each answer."""

    def __init__(self, kube, url, name="load", requests=10_000):
        self._kube, self._name = kube, name
        container = {"command": ["python", "-c", _PROGRAM, url, str(requests)]}
        spec = template(container=container, restartPolicy="Never")["spec"]
        kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
        eventually(self.lines, 60, every=1)

    def lines(self):
        return self._kube.kubectl("logs", self._name).splitlines()

    def wait_for(self, answer, seconds=120):
        """Until it is the latest."""
        eventually(lambda: self.lines()[-1] == answer, seconds, every=1)

    def answers(self):
        """How often each has come. No request may have failed."""
        lines = self.lines()
        assert [line for line in lines if line.startswith("FAILED")] == []
        return Counter(lines)
