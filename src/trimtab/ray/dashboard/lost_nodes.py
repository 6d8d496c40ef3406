"""The job that tells Ray that nodes are dead, which its own health checks take a minute to conclude."""

import shlex
from collections.abc import Iterable

import msgspec

# It runs on the head, and spares each node that answers from there. So neither a partition of the operator
# nor a job that starts late can end a live node. A node's instance id is its pod's name.
_PROGRAM = """\
import os, sys, time, grpc, ray
from ray._private.gcs_utils import create_gcs_channel
from ray.core.generated import gcs_service_pb2, gcs_service_pb2_grpc
address, pods = os.environ["RAY_ADDRESS"], set(sys.argv[1:])
gcs = ray._raylet.GcsClient(address=address)
nodes = [n for n in gcs.get_all_node_info().values() if n.instance_id in pods and n.state == n.ALIVE]
def connect(node):
    host = node.node_manager_address
    host = "[" + host + "]" if ":" in host else host
    return grpc.channel_ready_future(create_gcs_channel(host + ":" + str(node.node_manager_port)))
connections = [connect(node) for node in nodes]
time.sleep(2)
service = gcs_service_pb2_grpc.NodeInfoGcsServiceStub(create_gcs_channel(address))
for node, connection in zip(nodes, connections):
    if connection.done():
        print("Pod", node.instance_id, "answers the head, so it stays.")
        continue
    request = gcs_service_pb2.UnregisterNodeRequest(node_id=node.node_id)
    request.node_death_info.reason = request.node_death_info.UNEXPECTED_TERMINATION
    request.node_death_info.reason_message = "Trimtab lost contact with pod " + node.instance_id
    service.UnregisterNode(request, timeout=10, metadata=[("ray_cluster_id", gcs.cluster_id.hex())])
    print(request.node_death_info.reason_message)
for connection in connections:
    connection.cancel()
"""


def job(submission_id: str, pods: Iterable[str]) -> bytes:
    """The body of a job that marks these pods' nodes dead. The dashboard has no route that does it."""
    entrypoint = shlex.join(["python", "-c", _PROGRAM, *sorted(pods)])
    return msgspec.json.encode({"submission_id": submission_id, "entrypoint": entrypoint})
