"""A proxy before the real API server that delays or drops watch events, and notes when requests start."""

import asyncio
import json
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import aiohttp
import yaml
from aiohttp import web

from tests.support.operator import ROOT, free_port
from tests.support.waiting import eventually


class Proxy:
    def __init__(self, box, watch_delay=0):
        port = free_port()
        self.url, self._journal = f"http://127.0.0.1:{port}", box.directory / f"proxy-{port}.log"
        server = yaml.safe_load(box.inner_kubeconfig.read_text())["clusters"][0]["cluster"]["server"]
        arguments = [server, str(port), str(watch_delay), self._journal]
        self._process = subprocess.Popen(box.command([sys.executable, "-m", __name__, *arguments]), cwd=ROOT)
        eventually(self._journal.exists)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def deafen_watches(self):
        """The watches that are open now deliver nothing more."""
        self._process.send_signal(signal.SIGUSR1)

    def requests(self):
        return [json.loads(line) for line in self._journal.read_text().splitlines()]


class _Server:
    def __init__(self, upstream, delay, journal):
        self._upstream, self._delay, self._journal = upstream, delay, journal
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=False, limit=0), timeout=aiohttp.ClientTimeout()
        )
        self._hearing = set()

    def deafen_watches(self):
        self._hearing.clear()

    async def handle(self, request):
        entry = {"at": time.time(), "method": request.method, "path": request.path}
        with self._journal.open("a") as journal:
            print(json.dumps(entry), file=journal)
        query = request.query
        headers = {name: request.headers[name] for name in ("Authorization", "Content-Type")}
        url, body = self._upstream + request.path, await request.read()
        async with self._session.request(
            request.method, url, params=query, data=body, headers=headers
        ) as reply:
            if "watch" not in query:
                return web.Response(status=reply.status, body=await reply.read())
            self._hearing.add(reply)
            return await self._relay_late(request, reply)

    async def _relay_late(self, request, reply):
        response = web.StreamResponse(status=reply.status)
        await response.prepare(request)
        chunks = asyncio.Queue()

        async def receive():
            with suppress(aiohttp.ClientError):
                async for chunk in reply.content.iter_any():
                    if reply in self._hearing:
                        chunks.put_nowait((time.monotonic() + self._delay, chunk))
            chunks.put_nowait(None)

        receiving = asyncio.create_task(receive())
        with suppress(ConnectionError):
            while item := await chunks.get():
                await asyncio.sleep(item[0] - time.monotonic())
                await response.write(item[1])
        receiving.cancel()
        return response


async def _main(upstream, port, delay, journal):
    server, loop = _Server(upstream, float(delay), Path(journal)), asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGUSR1, server.deafen_watches)
    runner = web.ServerRunner(web.Server(server.handle, handler_cancellation=True))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", int(port)).start()
    Path(journal).touch()
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_main(*sys.argv[1:]))
