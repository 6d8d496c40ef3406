"""What the planners would create for a new object, worked out without a cluster."""

import msgspec

from trimtab.model import Custom, InvalidSpec, Json, Problem, Resource, View
from trimtab.numaflow import manifests
from trimtab.numaflow.api.crds import CONTROLLER, CONTROLLER_PREFIX
from trimtab.numaflow.api.others import Content
from trimtab.numaflow.controller.installation import read_spec
from trimtab.numaflow.kinds import WORKLOADS
from trimtab.numaflow.rollout.spec import read_rollout_spec


def objects(kind: str, subject: Custom) -> list[Json]:
    """The objects that would be created. Raises InvalidSpec.

    Which riders and versions are permitted is not checked: the operator's configuration says that.
    """
    spec, namespace = msgspec.json.decode(subject.spec), subject.metadata.namespace
    if kind == CONTROLLER.kind:
        read_spec(spec, "spec")
        return []
    workload = next((each for each in WORKLOADS if each.rollout.kind == kind), None)
    if workload is None:
        read_spec(spec.get("controller"), "spec.controller")
        if not subject.name.startswith(CONTROLLER_PREFIX):
            raise InvalidSpec([Problem("metadata.name", f"must begin with {CONTROLLER_PREFIX}")])
        return [_manifest(CONTROLLER, spec["controller"], name=subject.name, namespace=namespace)]
    name, rollout_spec = f"{subject.name}-0", read_rollout_spec(workload, subject)
    made = rollout_spec.render(name, f"{rollout_spec.template.isb_rollout}-0")
    for rider in made.riders:
        its_own = Resource(str(rider.manifest.get("apiVersion")), str(rider.identity[0]), "", Content)
        manifests.admit(rider.manifest, rider.path, namespace, [its_own], lambda _: True, "")
    marks = {"labels": made.labels, "annotations": made.annotations}
    child = _manifest(workload.child, made.spec, name=name, namespace=namespace, **marks)
    return [child, *(rider.manifest for rider in made.riders)]


def _manifest(resource: Resource[View], spec: Json, **metadata: object) -> Json:
    return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "spec": spec}
