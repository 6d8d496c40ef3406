"""`client.py HOST TIMEOUT`: four requests a second, each on its own connection, with no wait for answers."""

import asyncio
import itertools
import sys
import time

from journal import note

# Each request gets a new port. One that a failed request has just used would follow its conntrack entry to
# the dead pod, long after that has left the Service.
PORTS = itertools.cycle(range(10_000, 30_000))


async def request(host, timeout):
    sent = time.time()
    note("request sent", sent=sent)
    try:
        async with asyncio.timeout(timeout):
            reader, writer = await asyncio.open_connection(host, 8000, local_addr=("0.0.0.0", next(PORTS)))
            try:
                writer.write(b"GET / HTTP/1.1\r\nHost: serve\r\nConnection: close\r\n\r\n")
                answer = await reader.read()
            finally:
                writer.close()
    except OSError as error:
        note("request failed", sent=sent, error=repr(error))
    else:
        if answer.startswith(b"HTTP/1.1 200"):
            note("request answered", sent=sent)
        else:
            note("request failed", sent=sent, error=repr(answer[:40]))


async def main(host, timeout):
    async with asyncio.TaskGroup() as requests:
        while True:
            requests.create_task(request(host, timeout))
            await asyncio.sleep(0.25)


asyncio.run(main(sys.argv[1], float(sys.argv[2])))
