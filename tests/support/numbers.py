"""A numbered stream: a broker, and a Numaflow source and sink for it. This file runs in pods, as `-c` text.

The broker hands a number out again until it is acknowledged, as Kafka would. So a number that was
acknowledged and never delivered was lost inside a pipeline.
"""

import json
import sys
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.request import urlopen

PER_SECOND, REDELIVERY_SECONDS, PORT = 5, 10, 8000


class Broker(BaseHTTPRequestHandler):
    began, stopped, stalled = None, None, False
    out, acknowledged, delivered = {}, set(), {}

    def take(self, most):
        now = time.time()
        Broker.began = self.began or now
        due = range(int(((self.stopped or now) - self.began) * PER_SECOND))
        taken = [n for n in due if n not in self.acknowledged and self.out.get(n, 0) < now][:most]
        self.out.update(dict.fromkeys(taken, now + REDELIVERY_SECONDS))
        return taken

    def ack(self, numbers):
        self.acknowledged.update(numbers)

    def deliver(self, version, numbers):
        if not self.stalled:
            self.delivered.update(dict.fromkeys(numbers, version))
        return not self.stalled

    def stall(self, stalled):
        Broker.stalled = stalled

    def stop(self):
        Broker.stopped = time.time()

    def report(self):
        return {
            "acknowledged": len(self.acknowledged),
            "undelivered": sorted(self.acknowledged - self.delivered.keys()),
            "versions": sorted(set(self.delivered.values())),
        }

    def do_POST(self):
        arguments = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(getattr(self, self.path[1:])(*arguments)).encode())

    def log_message(self, *_):
        pass


def call(host, name, *arguments):
    with urlopen(f"http://{host}:{PORT}/{name}", json.dumps(arguments).encode(), timeout=10) as reply:
        return json.load(reply)


def broker():
    HTTPServer(("", PORT), Broker).serve_forever()


def ask(name, *arguments):
    print(json.dumps(call("127.0.0.1", name, *map(json.loads, arguments))))


def source(host):
    import asyncio

    from pynumaflow import sourcer

    class Numbers(sourcer.Sourcer):
        async def read_handler(self, request, output):
            await asyncio.sleep(0.3)
            for text in (str(number).encode() for number in call(host, "take", request.num_records)):
                await output.put(sourcer.Message(text, sourcer.Offset(text, 0), datetime.now(UTC)))

        async def ack_handler(self, request):
            call(host, "ack", [int(each.offset) for each in request.offsets])

        async def nack_handler(self, request):
            pass

        async def pending_handler(self):
            return sourcer.PendingResponse(count=-1)

        async def active_partitions_handler(self):
            return sourcer.PartitionsResponse([0])

    sourcer.SourceAsyncServer(Numbers()).start()


def sink(host, version):
    from pynumaflow import sinker

    def write(datums):
        datums, responses = list(datums), sinker.Responses()
        while not call(host, "deliver", version, [int(each.value) for each in datums]):
            time.sleep(0.5)
        for each in datums:
            responses.append(sinker.Response.as_success(each.id))
        return responses

    sinker.SinkServer(write).start()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
