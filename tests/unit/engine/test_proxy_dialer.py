"""How replies through the API server's proxy are read. `tests/real/test_proxy.py` meets the real one."""

import asyncio
import ssl
from contextlib import aclosing

import pytest
from aiohttp import web

from tests.unit.engine.test_dialer import serving
from trimtab.engine.polling import dialer
from trimtab.engine.polling.dialer import BadReply, Call, NotSent, Refused, Silent
from trimtab.engine.polling.proxy_dialer import ProxyDialer
from trimtab.kube.credentials import Access
from trimtab.model.meta import Key

CALL = Call(
    "GET",
    "192.0.2.7",
    8265,
    "/api/jobs/a%2Eb?limit=1",
    {"Authorization": "Bearer rays"},
    pod=Key("ns", "head"),
)
UNREACHED = "error trying to reach service: SECRET: dial tcp 192.0.2.7:8265: connect: "


class Credentials:
    def __init__(self):
        self.port, self.rejections = 0, 0

    async def get(self):
        return Access(
            f"http://127.0.0.1:{self.port}", ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), "Bearer ours", ""
        )

    def reject(self, _):
        self.rejections += 1


def send(reply, call=CALL, credentials=None, readyz=200):
    credentials = credentials or Credentials()

    async def handle(request):
        return web.Response(status=readyz) if request.path == "/readyz" else await reply(request)

    async def scenario():
        async with (
            serving(handle) as credentials.port,
            aclosing(ProxyDialer(credentials, "X-Token")) as client,
        ):
            return await client.send(call)

    return asyncio.run(scenario())


def answering(code, **body):
    async def reply(_):
        return web.json_response(body, status=code, headers={"Location": "/readyz"})

    return reply


def test_each_token_goes_to_its_own_reader():
    async def echo(request):
        return web.Response(
            text=f"{request.raw_path} {request.headers['Authorization']} {request.headers['X-Token']}"
        )

    assert (
        send(echo)
        == b"/api/v1/namespaces/ns/pods/head:8265/proxy/api/jobs/a%2Eb?limit=1 Bearer ours Bearer rays"
    )


@pytest.mark.parametrize(
    ("code", "message", "meaning", "text"),
    [
        (503, UNREACHED + "connection refused", Refused, "refused"),
        (503, UNREACHED + "no route to host", Silent, "cannot reach"),
        (503, "proxy error while dialing 192.0.2.7:8265, code 502", Silent, "cannot reach"),
        (503, "dial unix /tunnel.socket: connect: connection refused", NotSent, "HTTP 503"),
        (503, "error trying to reach service: EOF", NotSent, "HTTP 503"),
        (403, "SECRET", NotSent, "pods/proxy"),
        (404, "pods SECRET not found", NotSent, "HTTP 404"),
    ],
)
def test_the_api_servers_refusal_is_not_the_pods_answer_and_is_not_quoted(code, message, meaning, text):
    with pytest.raises(meaning, match=text) as raised:
        send(answering(code, kind="Status", message=message))
    assert "SECRET" not in str(raised.value)


@pytest.mark.parametrize("code", [302, 401, 404, 503])
def test_the_pods_refusal_is_its_own(code):
    credentials = Credentials()
    with pytest.raises(BadReply) as raised:
        send(answering(code, detail="no"), credentials=credentials)
    assert (raised.value.status, credentials.rejections) == (code, 0)


def test_a_load_balancers_error_is_not_the_pods():
    with pytest.raises(NotSent):
        send(answering(502), readyz=502)


def test_a_rotated_token_is_read_again():
    credentials = Credentials()
    with pytest.raises(NotSent):
        send(answering(401, kind="Status"), credentials=credentials)
    assert credentials.rejections == 1


@pytest.mark.parametrize(("readyz", "meaning"), [(200, Silent), (500, NotSent)])
def test_silence_counts_only_while_the_api_server_is_well(readyz, meaning):
    async def late(_):
        await asyncio.sleep(0.3)
        return web.Response()

    with pytest.raises(meaning):
        send(late, CALL._replace(timeout=0.05), readyz=readyz)


@pytest.mark.parametrize("job", ["%2E%2E", "%2E", "a%2F%2E%2E%2F%2E%2E%2Fsecrets"])
def test_a_jobs_id_cannot_climb_out_of_the_proxy(job):
    with pytest.raises(NotSent, match="dot"):
        send(answering(200), CALL._replace(path=f"/api/jobs/{job}"))


def test_a_huge_reply_is_refused():
    with pytest.raises(BadReply, match="larger than"):
        send(answering(200, filler="x" * dialer.MAX_REPLY_BYTES))
