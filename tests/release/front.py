"""Puts the model API server on a loopback port, so that the real `trimtab` command can use it."""

import asyncio
import json
import re
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

from aiohttp import web

from tests.simulation.model import rest
from tests.simulation.model.storage import labels_of

_TERM = re.compile(r"(!?)([\w./-]+)(?:(!=|==?)([\w.-]*)| (in|notin) \(([^)]*)\))?")


@asynccontextmanager
async def kubeconfig_for(server):
    """Serves until the block ends. Yields the path of a kubeconfig that leads to this server alone."""

    async def answer(incoming):
        query, body = {"limit": "500", **incoming.query}, await incoming.read()
        request = SimpleNamespace(method=incoming.method, path=incoming.path, query=query, body=body or None)
        if "watch" in query:
            return await _watch(server, request, incoming)
        selector = query.pop("labelSelector", "")  # The model knows only the selectors of the operator.
        reply = rest.serve(server, request)
        if not selector:
            return web.Response(status=reply.code, body=reply.body)
        page = json.loads(reply.body)
        return web.json_response(
            page | {"items": [each for each in page["items"] if matches(each, selector)]}
        )

    application = web.Application()
    application.router.add_route("*", "/{path:.*}", answer)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.01, handler_cancellation=True)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        with TemporaryDirectory() as folder:
            (path := Path(folder, "kubeconfig")).write_text(_kubeconfig(runner.addresses[0][1]))
            yield str(path)
    finally:
        await runner.cleanup()


async def _watch(server, request, incoming):
    lines, response = asyncio.Queue(), web.StreamResponse()
    watch = rest.Watch(server, request, lines.put_nowait)
    try:
        await response.prepare(incoming)
        while True:
            await response.write((await lines.get()).body + b"\n")
    finally:
        watch.close()


def matches(body, selector):
    for absent, key, comparison, value, membership, values in _TERM.findall(selector):
        label = labels_of(body).get(key)
        allowed = values.replace(" ", "").split(",") if membership else [value]
        holds = label in allowed if comparison or membership else label is not None
        if holds == bool(absent or comparison == "!=" or membership == "notin"):
            return False
    return True


def _kubeconfig(port):
    context = {"cluster": "model", "user": "tester", "namespace": "default"}
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "model",
            "clusters": [{"name": "model", "cluster": {"server": f"http://127.0.0.1:{port}"}}],
            "users": [{"name": "tester", "user": {"token": "none"}}],
            "contexts": [{"name": "model", "context": context}],
        }
    )
