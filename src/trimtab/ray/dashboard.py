"""The questions that we put to Ray over HTTP, and how to read its answers."""

import msgspec
from msgspec import Struct

NODES_PATH = "/api/v0/nodes?limit=10000"
RAYLET_HEALTH_PATH = "/api/local_raylet_healthz"
GCS_HEALTH_PATH = "/api/gcs_healthz"
NODE_HEALTH_PATH = "/api/healthz"


class _Node(Struct):
    node_ip: str
    state: str


class _NodeList(Struct):
    result: list[_Node]


class _Data(Struct):
    result: _NodeList


class _Envelope(Struct):
    data: _Data


def alive_addresses(body: bytes) -> frozenset[str]:
    nodes = msgspec.json.decode(body, type=_Envelope).data.result.result
    return frozenset(node.node_ip for node in nodes if node.state == "ALIVE")
