"""Trimtab's fence: runs in a fault-tolerant head before Ray does, and in the Job that cleans Redis.

It travels as text in an environment variable. So it needs only Python 3.8's own library, and has no
dollar sign, which Kubernetes would expand. It keeps one hash among Ray's keys, with these fields:

    <pod UID>              when that head last started, and the address that Redis saw
    <pod UID>:superseded   it has a successor, and may never start again
    <pod UID>:fenced       its connections have been killed

A head signs in and then looks for its mark; a successor marks and then looks for the signature.
However the two interleave, one of them sees the other.
"""

from __future__ import annotations

import argparse
import json
import os
import socket
import ssl
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

CONNECT_SECONDS = 60
STARTUP_SECONDS = 600
"""Ray connects as it starts, and never again. A later connection is from the address's next holder."""

_PASSING_ERRORS = ("LOADING", "BUSY", "READONLY", "MASTERDOWN", "TRYAGAIN", "CLUSTERDOWN")


class Refused(Exception):
    pass


class Store(NamedTuple):
    host: str
    port: int
    tls: bool
    username: str
    password: str
    namespace: str

    @property
    def key(self) -> str:
        return f"RAY{self.namespace}@trimtab-fence"  # With Ray's prefix, any clean-up takes it along.


class Redis:
    def __init__(self, store: Store) -> None:
        self.socket = socket.create_connection((store.host, store.port), timeout=5)
        if store.tls:
            self.socket = _encrypted(self.socket)
        self._replies = self.socket.makefile("rb")

    def close(self) -> None:
        self._replies.close()
        self.socket.close()

    def __call__(self, *words: str) -> Any:
        parts = [b"\x24%d\r\n%s\r\n" % (len(word), word) for word in map(os.fsencode, words)]
        self.socket.sendall(b"*%d\r\n" % len(parts) + b"".join(parts))
        return self._reply()

    def _reply(self) -> Any:
        line = self._replies.readline().decode(errors="replace")
        kind, text = line[:1], line[1:].strip()
        if not line.endswith("\n") or (kind == "-" and text.startswith(_PASSING_ERRORS)):
            raise ConnectionError(text or "the connection was closed")
        if kind == "-":
            raise Refused(text)
        if kind in "+:":
            return text
        if (size := int(text)) < 0:
            return None
        if kind == "*":
            return [self._reply() for _ in range(size)]
        if len(data := self._replies.read(size + 2)) < size + 2:
            raise ConnectionError("the connection was closed")
        return data[:size].decode(errors="replace")


def _encrypted(plain: socket.socket) -> socket.socket:
    """With Ray's own settings. Like Ray, it checks the certificate's issuer and not its names."""
    names = ("CA_CERT", "CA_PATH", "CLIENT_CERT", "CLIENT_KEY", "SERVER_NAME")
    authority, folder, certificate, key, server = (os.getenv(f"RAY_REDIS_{name}") or None for name in names)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    if authority or folder:
        context.load_verify_locations(authority, folder)
    else:
        context.load_default_certs()
    if certificate:
        context.load_cert_chain(certificate, key)
    return context.wrap_socket(plain, server_hostname=server)


def connect(store: Store, may_follow: bool = True) -> Redis:
    """To the server that Ray writes to, which a sentinel or a member of a Redis cluster may only name."""
    redis = Redis(store)
    try:
        if store.password:
            with suppress(Refused):  # If it matters, the next command says so.
                redis("AUTH", *filter(None, [store.username]), store.password)
        redis("HLEN", store.key)
        return redis
    except Refused as error:
        with closing(redis):
            if may_follow and str(error).startswith("MOVED"):
                host, _, port = str(error).split()[2].rpartition(":")
            elif may_follow and "unknown command" in str(error):
                master = redis("SENTINEL", "MASTERS")[0]
                host, port = (master[master.index(field) + 1] for field in ("ip", "port"))
            else:
                raise
        return connect(store._replace(host=host or store.host, port=int(port)), may_follow=False)


def clients(listing: str) -> list[dict[str, str]]:
    return [dict(field.partition("=")[::2] for field in line.split()) for line in listing.splitlines()]


def endpoint(client: dict[str, str]) -> tuple[str, str]:
    host, _, port = client["addr"].rpartition(":")
    return host.strip("[]").replace("::ffff:", ""), port


def visible_address(redis: Redis) -> str:
    """This pod's address, if that is what Redis sees. Behind a proxy or NAT it is not."""
    host, port = redis.socket.getsockname()[:2]
    for question in ("INFO", "LIST"):
        with suppress(Refused):
            return host if (host, str(port)) in map(endpoint, clients(redis("CLIENT", question))) else ""
    return ""


def shut_out(redis: Redis, key: str, uid: str) -> str:
    """Ends a predecessor's access for good. Returns what stands in the way, if anything does."""
    redis("HSET", key, f"{uid}:superseded", "1")
    signature, fenced = redis("HMGET", key, uid, f"{uid}:fenced")
    if signature is None or fenced:
        return ""
    started_at, address = json.loads(signature)
    try:
        for client in clients(redis("CLIENT", "LIST")):
            opened_at = time.time() - int(client["age"])
            if endpoint(client)[0] == address and opened_at < started_at + STARTUP_SECONDS:
                redis("CLIENT", "KILL", "ID", client["id"], "SKIPME", "yes")
    except Refused:
        return "refused"
    if not address:
        return "hidden"
    redis("HSET", key, f"{uid}:fenced", "1")
    return ""


def predecessors() -> list[list[str]]:
    """Names and UIDs. The operator takes a head off this list once it is known to have stopped."""
    return [entry.split("/") for entry in Path(os.environ["TRIMTAB_PREDECESSORS"]).read_text().split()]


def check_in(store: Store) -> str:
    """One attempt. Returns what Ray must wait for, if anything."""
    uid = os.environ["TRIMTAB_POD_UID"]
    with closing(connect(store)) as redis:
        redis("HSET", store.key, uid, json.dumps([time.time(), visible_address(redis)]))
        if redis("HGET", store.key, f"{uid}:superseded"):
            sys.exit("trimtab-fence: this head has been replaced, and must not start Ray again")
        obstacles = [(name, shut_out(redis, store.key, other)) for name, other in predecessors()]
    return next((f"waiting for {name} ({obstacle})" for name, obstacle in obstacles if obstacle), "")


def guard(store: Store) -> None:
    said, heard_at = "", time.monotonic()
    while True:
        try:
            news, heard_at = check_in(store), time.monotonic()
        except (OSError, Refused) as error:
            if isinstance(error, Refused) or time.monotonic() > heard_at + CONNECT_SECONDS:
                sys.exit(f"trimtab-fence: Unable to connect to Redis: {error}")
            news = f"Redis does not answer yet: {error}"
        if news != said or not news:
            print("trimtab-fence:", news or "clear", flush=True)
        if not news:
            return
        said = news
        time.sleep(2)


def clean(store: Store) -> None:
    from ray._private.gcs_utils import cleanup_redis_storage  # type: ignore[import-not-found]

    # A lost head that came back would write its keys again. It is no reason not to clean, though.
    with suppress(OSError, Refused), closing(connect(store)) as redis:
        for uid in os.getenv("TRIMTAB_LOST_HEADS", "").split():
            shut_out(redis, store.key, uid)
    user = {"username": store.username} if store.username else {}  # Ray before 2.41 takes none.
    if not cleanup_redis_storage(store.host, store.port, store.password, store.tls, store.namespace, **user):
        sys.exit(f"trimtab-fence: the keys of {store.namespace} are still in Redis")


def main() -> None:
    parser = argparse.ArgumentParser("trimtab-fence")
    parser.add_argument("task", choices=["guard", "clean"])
    parser.add_argument("--address", default=os.getenv("RAY_REDIS_ADDRESS", ""))
    parser.add_argument("--redis-password", default=os.getenv("REDIS_PASSWORD", ""))
    given = parser.parse_args()
    if not (address := given.address.split(",")[0]):
        return  # Then Ray has no Redis either.
    url = urlsplit(address if "://" in address else f"redis://{address}")
    username, namespace = os.getenv("REDIS_USERNAME", ""), os.environ["RAY_external_storage_namespace"]  # noqa: SIM112
    tls = url.scheme == "rediss"
    store = Store(url.hostname or "", url.port or 6379, tls, username, given.redis_password, namespace)
    (guard if given.task == "guard" else clean)(store)


if __name__ == "__main__":
    main()
