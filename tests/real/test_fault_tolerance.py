"""Real Ray and real Redis, through the loss of heads and of their node."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.manifests import group, ray_cluster, template
from tests.support.waiting import eventually, throughout
from trimtab.model.core import OUT_OF_SERVICE
from trimtab.sandbox.options import DEFAULT_RAY

pytestmark = pytest.mark.slow

SAFE, SPARE, DOOMED = "node1", "node2", "node3"
FOR_HEADS = "test.trimtab/heads"
PASSWORD = "a b;c'd\"e*"
REDIS = {"redisAddress": "redis:6379", "redisPassword": {"value": PASSWORD}}
TLS = {"volumes": [{"name": "tls", "secret": {"secretName": "tls"}}]}
TLS_MOUNT = {"volumeMounts": [{"name": "tls", "mountPath": "/tls"}]}

# It is never restarted, so a count that goes on shows that the same process still lives.
COUNT = """
import ray
ray.init(namespace="test", log_to_driver=False)

@ray.remote(num_cpus=1)
class Counter:
    count = 0
    def next(self):
        self.count += 1
        return self.count

counter = Counter.options(name="counter", lifetime="detached", get_if_exists=True).remote()
print(ray.get(counter.next.remote(), timeout=120))
"""


def cluster(name, options, ray=DEFAULT_RAY, container=None, head=None, **pod):
    small = {"object-store-memory": "80000000"}
    on_safe_node = template(ray, nodeSelector={"kubernetes.io/hostname": SAFE})
    worker = group(replicas=1, template=on_safe_node, rayStartParams=small | {"num-cpus": "1"})
    head = {
        "template": template(ray, container, nodeSelector={FOR_HEADS: "yes"}, **pod),
        "rayStartParams": small | {"num-cpus": "0", "include-dashboard": "false"},
        **(head or {}),
    }
    return ray_cluster(name, [worker], ray, head, gcsFaultToleranceOptions=options)


@pytest.fixture
def redis(kube, tmp_path):
    """Returns a way to run a command. The user `meek` may not kill connections."""
    key, certificate = tmp_path / "tls.key", tmp_path / "tls.crt"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=redis"]
    subprocess.run([*request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    kube.kubectl("create", "secret", "tls", "tls", "--key", key, "--cert", certificate)
    tls = "--tls-port 6380 --tls-cert-file /tls/tls.crt --tls-key-file /tls/tls.key --tls-auth-clients no"
    meek = "--user meek on >meek ~* &* +@all -client|kill"
    command = ["redis-server", "--requirepass", PASSWORD, "--save", "", *tls.split(), *meek.split()]
    container = {"name": "redis", "image": "redis:7.4", "command": command, **TLS_MOUNT}
    metadata = {"name": "redis", "labels": {"app": "redis"}}
    spec = {"nodeName": SAFE, "containers": [container], **TLS}
    kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    ports = [{"name": f"port-{port}", "port": port} for port in (6379, 6380)]
    spec = {"selector": metadata["labels"], "ports": ports}
    kube.create({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec})
    kube.kubectl("wait", "--for=condition=Ready", "pod/redis", "--timeout=90s")
    return lambda *words: kube.kubectl("exec", "redis", "--", "redis-cli", "-a", PASSWORD, *words).strip()


@pytest.fixture
def place_heads(sandbox, kube):
    def place(*nodes):
        for node in (SPARE, DOOMED):
            kube.patch("nodes", node, {"metadata": {"labels": {FOR_HEADS: "yes" if node in nodes else None}}})

    yield place
    for name, pod in ((pod["metadata"]["name"], pod) for pod in kube.list("pods", "ray.io/node-type=head")):
        if pod["spec"].get("nodeName") != DOOMED:  # pytest shows this only when the test has failed.
            print(name, kube.kubectl("logs", name, "--tail=15", check=False))
    place()
    restore(sandbox, kube)


def restore(sandbox, kube):
    sandbox.mend(DOOMED)
    kube.kubectl("taint", "node", DOOMED, f"{OUT_OF_SERVICE}-", check=False)
    kube.kubectl("wait", "--for=condition=Ready", f"node/{DOOMED}", "--timeout=90s")


def counts(kube, names):
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(lambda name: int(kube.run_python(COUNT, name)), names))


def heads(kube, names):
    return {name: kube.head(name) for name in names}


def await_successors(kube, old, seconds=180):
    began = time.monotonic()
    for name, head in old.items():
        eventually(lambda: kube.status(name)["head"]["podName"] != head, seconds)  # noqa: B023
        kube.wait_ready(name, seconds)
    print(f"{len(old)} heads replaced in {time.monotonic() - began:.0f} s")


def replace_heads(kube, names, **options):
    old = heads(kube, names)
    for head in old.values():
        kube.delete("pods", head, **options)
    await_successors(kube, old)


def test_actors_outlive_deleted_heads_a_pulled_cable_and_its_mending(
    sandbox, kube, redis, place_heads, operator
):
    trusting = {"env": [{"name": "RAY_REDIS_CA_CERT", "value": "/tls/tls.crt"}], **TLS_MOUNT}
    guard = 'python3 -c "$TRIMTAB_FENCE" guard'
    own = f'sleep 36 && {guard} && eval "exec $KUBERAY_GEN_RAY_START_CMD" # ray start'
    manifests = [
        cluster("plain", REDIS),
        cluster("older", REDIS, ray="2.55.0"),
        cluster("encrypted", REDIS | {"redisAddress": "rediss://redis:6380"}, container=trusting, **TLS),
        cluster("cluster-ip", REDIS, head={"headService": {"spec": {"type": "ClusterIP"}}}),
        cluster("own-command", REDIS, container={"command": ["bash", "-c", own]}),
    ]
    # Ray gives itself 30 s to start, which five heads at once on two cores do not meet.
    for turn, manifest in enumerate(manifests[:-1]):
        ray = manifest["spec"]["headGroupSpec"]["template"]["spec"]["containers"][0]
        ray["command"] = ["sleep", str(9 * turn)]
    place_heads(DOOMED)
    names = [kube.create(manifest)["metadata"]["name"] for manifest in manifests]
    for name in names:
        kube.wait_ready(name, 180)
    assert counts(kube, names) == [1] * 5

    replace_heads(kube, names)
    assert counts(kube, names) == [2] * 5

    lost = heads(kube, names)
    addresses = [f" addr={kube.status(name)['head']['podIP']}:" for name in names]
    assert all(address in redis("CLIENT", "LIST") for address in addresses)
    place_heads(SPARE)
    sandbox.cut(DOOMED)
    await_successors(kube, lost)
    assert not any(address in redis("CLIENT", "LIST") for address in addresses)
    assert counts(kube, names) == [3] * 5

    restore(sandbox, kube)
    eventually(lambda: not any(kube.get("pods", head) for head in lost.values()), 120)
    # Only the next head reads what an old one may have written.
    replace_heads(kube, names)
    assert counts(kube, names) == [4] * 5

    assert int(redis("DBSIZE")) > 5
    for name, policy in zip(names, ["Foreground", *["Background"] * 4], strict=True):
        kube.delete("rayclusters", name, propagationPolicy=policy)
    eventually(lambda: not kube.list("rayclusters"), 120)
    assert redis("DBSIZE") == "0"


def test_a_head_that_cannot_be_fenced_is_awaited_until_its_node_is_out_of_service(
    sandbox, kube, redis, place_heads, operator
):
    meek = {"redisUsername": {"value": "meek"}, "redisPassword": {"value": "meek"}}
    place_heads(DOOMED)
    kube.create(cluster("meek", REDIS | meek))
    kube.create(cluster("embedded", {"backend": "rocksdb"}))
    names = ["meek", "embedded"]
    for name in names:
        kube.wait_ready(name, 240)
    assert counts(kube, names) == [1, 1]
    replace_heads(kube, names)
    assert counts(kube, names) == [2, 2]

    lost = heads(kube, names)
    place_heads(SPARE, DOOMED)
    sandbox.cut(DOOMED)
    assert "Redis refuses" in kube.wait_reason("HeadNotFenced", "meek", 150)
    assert OUT_OF_SERVICE in kube.wait_reason("HeadNotFenced", "embedded")
    throughout(lambda: "Ray runtime" not in kube.kubectl("logs", kube.head("meek")), 10, every=2)
    assert kube.head("embedded") == lost["embedded"]

    kube.kubectl("taint", "node", DOOMED, f"{OUT_OF_SERVICE}=nodeshutdown:NoExecute")
    await_successors(kube, {"meek": lost["meek"]}, 120)
    assert counts(kube, ["meek"]) == [3]
    # The sandbox's volumes cannot move, so this successor has nowhere to run.
    eventually(lambda: kube.head("embedded") != lost["embedded"])
    kube.wait_reason("Unschedulable", "embedded")

    kube.delete("rayclusters", "meek")
    eventually(lambda: kube.get("rayclusters", "meek") is None, 90)
    assert redis("DBSIZE") == "0"
