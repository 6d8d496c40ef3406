"""The label and annotation keys that Ray's autoscaler, Kueue and `kubectl ray` rely on, and our own."""

CLUSTER = "ray.io/cluster"
NODE_TYPE = "ray.io/node-type"
GROUP = "ray.io/group"
IDENTIFIER = "ray.io/identifier"
IS_RAY_NODE = "ray.io/is-ray-node"
REPLICA_INDEX = "ray.io/worker-group-replica-index"
REPLICA_NAME = "ray.io/worker-group-replica-name"
HOST_INDEX = "ray.io/replica-host-index"
ORIGIN_NAME = "ray.io/originated-from-cr-name"
ORIGIN_KIND = "ray.io/originated-from-crd"
SERVE = "ray.io/serve"
APPLICATION = {"app.kubernetes.io/name": "kuberay", "app.kubernetes.io/created-by": "kuberay-operator"}

HEAD, WORKER = "head", "worker"
RETIRED_HEAD = "retired-head"
"""The node type of a head that is on its way out. No Service selects it."""
HEAD_GROUP = "headgroup"

FT_ENABLED = "ray.io/ft-enabled"
OVERWRITE_COMMAND = "ray.io/overwrite-container-cmd"
NO_HEAD_RESTART = "ray.io/disable-provisioned-head-restart"

HEAD_LINEAGE = "trimtab/head-lineage"
"""On a cluster: how many heads it has replaced, and the last of them."""
HEAD_GENERATION = "trimtab/head-generation"
"""On a pod: that count when the pod was made."""
TEMPLATE_HASH = "trimtab/template-hash"
