"""Whether a Deployment or a StatefulSet has finished rolling out."""

from trimtab.numaflow.api.others import Content, is_reconciled, status_of


def has_rolled(workload: Content) -> bool:
    status, wanted = status_of(workload), workload.spec.get("replicas", 1)
    counts = {status.replicas, status.updated_replicas, status.ready_replicas}
    return is_reconciled(workload) and counts == {wanted}
