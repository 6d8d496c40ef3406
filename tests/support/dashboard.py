"""A stand-in for the dashboard of a head on a simulated node."""

import subprocess
import sys
from contextlib import contextmanager

import pytest

DASHBOARD = """
import json, sys, threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
alive = []
class Dashboard(BaseHTTPRequestHandler):
    def do_GET(self):
        shown = alive if sys.argv[2] == "busy" or self.path.startswith("/api/v0/nodes") else []
        rows = [{"node_ip": each, "state": "ALIVE"} for each in shown]
        listing = self.path.startswith("/api/v0/")
        body = json.dumps({"data": {"result": {"result": rows}}} if listing else {"status": "SUCCEEDED"})
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body.encode())
    def log_message(self, *_):
        pass
server = ThreadingHTTPServer((sys.argv[1], 8265), Dashboard)
threading.Thread(target=server.serve_forever, daemon=True).start()
for line in sys.stdin:
    alive = line.split()
    print("noted", flush=True)
"""


@contextmanager
def stand_in_ray(sandbox, kube, busy):
    """Stands in for a head, with a job running if `busy`. Yields a function to set the pods it lists."""
    if sandbox.fallback_reason:
        pytest.skip(f"NO NETWORK OF ITS OWN: {sandbox.fallback_reason}")
    head = kube.get("pods", kube.head())["status"]["podIP"]
    command = sandbox.command([sys.executable, "-c", DASHBOARD, head, "busy" if busy else "idle"])
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:

        def list_only(pods):
            print(head, *(pod["status"].get("podIP", "") for pod in pods), file=server.stdin, flush=True)
            assert server.stdout.readline() == "noted\n"

        try:
            list_only(kube.workers().values())
            yield list_only
        finally:
            server.kill()
