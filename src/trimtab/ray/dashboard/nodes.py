"""Ray's routes about nodes and their health, how to parse the replies, and the job that drains nodes."""

import shlex
from collections.abc import Iterable
from typing import Generic, TypeVar

import msgspec
from msgspec import Struct

T = TypeVar("T")

RAYLET_HEALTH_PATH = "/api/local_raylet_healthz"
GCS_HEALTH_PATH = "/api/gcs_healthz"
NODE_HEALTH_PATH = "/api/healthz"
NODES_PATH = "/api/v0/nodes?limit=10000"
A_RUNNING_JOB_PATH = "/api/v0/jobs?limit=1&filter_keys=status&filter_predicates=%3D&filter_values=RUNNING"
A_LIVE_ACTOR_PATH = "/api/v0/actors?limit=1&filter_keys=state&filter_predicates=%3D&filter_values=ALIVE"
SERVE_HEALTH_PATH = "/-/healthz"
PROXIED_TOKEN_HEADER = "X-Ray-Authorization"

# What `ray drain-node` does, for many nodes in one process. A node's instance id is its pod's name.
# The reason is preemption because a busy node refuses any other.
_DRAIN_PROGRAM = """\
import os, sys, ray
from ray.core.generated.autoscaler_pb2 import DRAIN_NODE_REASON_PREEMPTION
deadline_ms, pods = int(sys.argv[1]), set(sys.argv[2:])
gcs = ray._raylet.GcsClient(address=os.environ["RAY_ADDRESS"])
for node in gcs.get_all_node_info().values():
    if node.instance_id in pods and node.state == node.ALIVE:
        reason = "Trimtab is removing pod " + node.instance_id
        print(reason, gcs.drain_node(node.node_id.hex(), DRAIN_NODE_REASON_PREEMPTION, reason, deadline_ms))
"""


class _Node(Struct):
    node_ip: str
    state: str


class _Rows(Struct, Generic[T]):
    result: list[T]


class _Data(Struct, Generic[T]):
    result: _Rows[T]


class _Listing(Struct, Generic[T]):
    """How the state API wraps every list."""

    data: _Data[T]


def alive_addresses(body: bytes) -> frozenset[str]:
    nodes = msgspec.json.decode(body, type=_Listing[_Node]).data.result.result
    return frozenset(node.node_ip for node in nodes if node.state == "ALIVE")


def lists_anything(body: bytes) -> bool:
    return bool(msgspec.json.decode(body, type=_Listing[msgspec.Raw]).data.result.result)


def drain_job(submission_id: str, pods: Iterable[str], deadline: float) -> bytes:
    """The body of a job that drains these pods' nodes. The dashboard has no route that does it."""
    entrypoint = shlex.join(["python", "-c", _DRAIN_PROGRAM, str(int(deadline * 1000)), *sorted(pods)])
    return msgspec.json.encode({"submission_id": submission_id, "entrypoint": entrypoint})
