"""The guard, run as a head's container runs it, against a real Redis on the loopback."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.support.manifests import ray_cluster
from tests.support.operator import free_port
from tests.support.waiting import eventually
from tests.unit.ray.harness import ClusterHarness, env
from trimtab.ray.cluster.fault_tolerance import fence, redis_store
from trimtab.ray.log_errors import READER
from trimtab.sandbox import SandboxUnavailable
from trimtab.sandbox.install import conda
from trimtab.sandbox.install.cache import Cache, default_root

KEY = "RAYcluster-uid@trimtab-fence"


@pytest.fixture(scope="module")
def programs():
    try:
        return asyncio.run(conda.REDIS.install(Cache(default_root()))) / "bin"
    except SandboxUnavailable as error:
        pytest.skip(f"NO REDIS: {error}")


class Bench:
    """Every guard connects from 127.0.0.1, so each head also inherits its predecessor's address."""

    def __init__(self, programs, folder, stack):
        self._programs, self._folder, self._stack = programs, folder, stack
        self.listing = folder / "predecessors"
        # Stands in for Ray, and shows the arguments that it got.
        (folder / "ray").write_text('#!/bin/sh\necho "Ray started"; printf "%s\\n" "$@"\n')
        (folder / "ray").chmod(0o755)

    def serve(self, *flags, config=""):
        self.port = free_port()
        path = self._folder / f"{self.port}.conf"
        path.write_text(f'port {self.port}\nbind 127.0.0.1\nsave ""\ndir {self._folder}\n{config}\n')
        self._start([self._programs / "redis-server", path, *flags], stdout=subprocess.DEVNULL)
        eventually(lambda: self.redis("PING"), every=0.02)
        return self.port

    def redis(self, *words):
        command = [self._programs / "redis-cli", "-p", str(self.port), *words]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()

    def connect(self, source="127.0.0.1"):
        address = ("127.0.0.1", self.port)
        connection = self._stack.enter_context(socket.create_connection(address, 5, (source, 0)))
        assert is_open(connection)
        return connection

    def head(self, uid, predecessors="", address=None, variables=None, manifest=None, **options):
        options["redisAddress"] = address or f"127.0.0.1:{self.port}"
        harness = ClusterHarness(manifest or ray_cluster(gcsFaultToleranceOptions=options)).settle()
        container = harness.pods[harness.head]["spec"]["containers"][0]
        self.listing.write_text(" ".join(f"head-{each}/{each}" for each in predecessors.split()))
        environment = {name: value for name, value in env(container).items() if isinstance(value, str)}
        environment |= {
            "TRIMTAB_POD_UID": uid,
            "TRIMTAB_PREDECESSORS": str(self.listing),
            **(variables or {}),
        }
        environment["PATH"] = os.pathsep.join([str(self._folder), str(Path(sys.executable).parent)])
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return self._start([*container["command"], *container["args"]], env=environment, **streams)

    def _start(self, command, **options):
        process = self._stack.enter_context(subprocess.Popen(command, start_new_session=True, **options))
        self._stack.callback(lambda: process.poll() is None and os.killpg(process.pid, 9))
        return process


@pytest.fixture
def bench(programs, tmp_path):
    with ExitStack() as stack:
        yield Bench(programs, tmp_path, stack)


def is_open(connection):
    with suppress(OSError):
        connection.sendall(b"PING\r\n")
        return bool(connection.recv(100))
    return False


def output(head):
    return head.communicate(timeout=20)[0]


def starts_ray(head):
    return "Ray started" in output(head)


def first_words(head):
    return next(line for line in head.stdout if line.startswith("trimtab-fence"))


def awaited(head):
    lines = (fence.last_wait(line) for line in head.stdout)
    return next(filter(None, lines))


def test_kubernetes_finds_nothing_to_expand_in_the_program():
    assert "$" not in redis_store.PROGRAM


def test_a_successor_cuts_off_its_predecessor_which_never_starts_again(bench):
    bench.serve()
    assert starts_ray(bench.head("old"))
    assert starts_ray(bench.head("old"))
    gcs, other = bench.connect(), bench.connect("127.0.0.9")

    assert starts_ray(bench.head("new", "old"))
    assert (is_open(gcs), is_open(other)) == (False, True)
    assert output(bench.head("old")).endswith("must not start Ray again\n")


def test_predecessors_that_never_reached_redis_are_shut_out_too(bench):
    bench.serve()
    assert starts_ray(bench.head("third", "first second"))
    assert not starts_ray(bench.head("first"))
    assert not starts_ray(bench.head("second", "first"))
    assert starts_ray(bench.head("third", "first second"))


@pytest.mark.parametrize("because", ["it was fenced before", "the connection is too young"])
def test_the_next_holder_of_an_address_is_spared(bench, because):
    bench.serve()
    assert starts_ray(bench.head("old"))
    if because == "it was fenced before":
        assert starts_ray(bench.head("new", "old"))
    else:
        bench.redis("HSET", KEY, "old", json.dumps([time.time() - 3600, "127.0.0.1"]))
    newcomer = bench.connect()
    assert starts_ray(bench.head("new", "old"))
    assert is_open(newcomer)


@pytest.mark.parametrize(("denial", "remedy"), [("-client|kill", "grant"), ("-@admin", "release")])
def test_a_refusal_is_waited_out(bench, denial, remedy):
    bench.serve(config=f"user ray on >secret ~* +@all {denial}")
    login = {"redisUsername": {"value": "ray"}, "redisPassword": {"value": "secret"}}
    assert starts_ray(bench.head("old", **login))
    gcs = bench.connect()

    head = bench.head("new", "old", **login)
    assert awaited(head) == ("head-old", "refused")
    bench.redis("ACL", "SETUSER", "ray", "+@all") if remedy == "grant" else bench.listing.write_text("")
    assert starts_ray(head)
    assert is_open(gcs) == (remedy == "release")


def test_a_proxy_hides_the_address_even_on_the_same_host(bench):
    def pump(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)

    def relay(listener):
        near, far = listener.accept()[0], bench.connect()
        threading.Thread(target=pump, args=(far, near), daemon=True).start()
        with near:
            pump(near, far)

    bench.serve()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, args=(listener,), daemon=True).start()
        assert starts_ray(bench.head("old", address=f"127.0.0.1:{listener.getsockname()[1]}"))
    assert awaited(bench.head("new", "old")) == ("head-old", "hidden")


def test_ray_does_not_start_while_redis_is_out_of_reach(bench):
    head = bench.head("only", address=f"127.0.0.1:{free_port()}")
    assert "does not answer yet" in first_words(head)
    assert head.poll() is None


def test_a_password_stays_text_and_a_wrong_one_is_recognised(bench):
    password = "a b;c'd\"e* `id` $HOME"
    bench.serve("--requirepass", password)
    assert f"--redis-password={password}" in output(bench.head("a", redisPassword={"value": password})).split(
        "\n"
    )
    log = output(bench.head("b", redisPassword={"value": "wrong"}))
    assert "Ray started" not in log
    assert READER(log).quote == "Unable to connect to Redis"


def test_the_annotation_form_finds_its_password_as_ray_does(bench):
    bench.serve("--requirepass", "secret")
    head = {"rayStartParams": {"redis-password": "$MINE"}}
    manifest = ray_cluster(head=head, annotations={"ray.io/ft-enabled": "true"})
    variables = {"MINE": "secret", "RAY_REDIS_ADDRESS": f"redis://127.0.0.1:{bench.port},unused:1"}
    assert starts_ray(bench.head("a", manifest=manifest, variables=variables))
    assert bench.redis("-a", "secret", "HKEYS", KEY) == "a"


def test_a_sentinel_leads_to_its_master(bench):
    master = bench.serve()
    sentinel = bench.serve("--sentinel", config=f"sentinel monitor main 127.0.0.1 {master} 1")
    bench.port = master
    assert starts_ray(bench.head("old", address=f"127.0.0.1:{sentinel}"))
    gcs = bench.connect()
    assert starts_ray(bench.head("new", "old", address=f"127.0.0.1:{sentinel}"))
    assert not is_open(gcs)


def test_tls_with_a_client_certificate(bench, programs, tmp_path):
    key, certificate, port = tmp_path / "key", tmp_path / "certificate", free_port()
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=other"]
    subprocess.run([programs / "openssl", *request, "-keyout", key, "-out", certificate], check=True)
    files = f"tls-cert-file {certificate}\ntls-key-file {key}\ntls-ca-cert-file {certificate}"
    bench.serve(config=f"tls-port {port}\n{files}")
    settings = {"CA_CERT": certificate, "CLIENT_CERT": certificate, "CLIENT_KEY": key}
    variables = {f"RAY_REDIS_{name}": str(path) for name, path in settings.items()}
    address = f"rediss://127.0.0.1:{port}"

    assert "CERTIFICATE_VERIFY_FAILED" in first_words(bench.head("old", address=address))
    assert starts_ray(bench.head("old", address=address, variables=variables))
    gcs = bench.connect()
    assert starts_ray(bench.head("new", "old", address=address, variables=variables))
    assert not is_open(gcs)
