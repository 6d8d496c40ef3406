"""What a rollout asks for, and what each of its children was made from.

A child keeps its definition in an annotation. The version in service can then be scaled, restored and
compared long after the rollout's spec has moved on, whatever defaults Numaflow has added to it.
"""

from dataclasses import dataclass

import msgspec
from msgspec import Struct

from trimtab.model.core import Custom
from trimtab.model.meta import Json, View
from trimtab.model.validation import InvalidSpec, Problem, check_labels, convert, without_nulls
from trimtab.numaflow import labels, placeholders
from trimtab.numaflow.api.inner import ISB_FIELD
from trimtab.numaflow.api.specs import PipelineRider, PipelineStrategy, Workload
from trimtab.numaflow.risk import Risk, Rules, risk_of
from trimtab.numaflow.rollout.shapes import PIPELINE, Shape

ANNOTATION = "trimtab/definition"
MAX_BYTES = 192 * 1024
"""All of an object's annotations together may take 256 KiB."""


class Rider(Struct, frozen=True, omit_defaults=True):
    manifest: Json
    progressive: bool = False
    position: int = 0
    """In the rollout's list, for error messages."""

    @property
    def identity(self) -> tuple[object, object]:
        metadata = self.manifest.get("metadata")
        return self.manifest.get("kind"), metadata.get("name") if isinstance(metadata, dict) else None


class Definition(Struct, frozen=True, omit_defaults=True):
    spec: Json
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    riders: tuple[Rider, ...] = ()

    @property
    def isb(self) -> str:
        return str(self.spec.get(ISB_FIELD, ""))

    @property
    def buffers(self) -> set[tuple[str, int]]:
        """A Pipeline's, by vertex and partition. Numaflow deletes those that a new spec lacks."""
        readers = (each for each in self.spec.get("vertices", ()) if "source" not in each)
        return {
            (each["name"], index)
            for each in readers
            for index in range(min(each.get("partitions") or 1, 1000))
        }

    def encode(self) -> str:
        return msgspec.json.encode(self, order="sorted").decode()

    def with_spec(self, **fields: object) -> "Definition":
        """A None removes its field."""
        return msgspec.structs.replace(self, spec=without_nulls(self.spec | fields))


class _Strategic(Struct, frozen=True):
    strategy: PipelineStrategy = PipelineStrategy()


@dataclass(frozen=True, slots=True)
class Order:
    """A rollout's spec. The types are the pipeline's, which have every field of the others."""

    shape: Shape
    namespace: str
    workload: Workload
    riders: tuple[PipelineRider, ...]

    @property
    def isb_rollout(self) -> str:
        return str(self.workload.spec.get(ISB_FIELD) or "default")

    def render(self, name: str, isb: str = "") -> Definition:
        """For the child of this name. A Pipeline's `isb` is the InterStepBufferService that it uses."""
        values = {f"{self.shape.word}-name": name, f"{self.shape.word}-namespace": self.namespace}
        spec, metadata = placeholders.fill(self.workload.spec, values), self.workload.metadata
        own_labels, annotations = (
            {
                key: text
                for key, text in placeholders.fill(marks, values).items()
                if not key.startswith("trimtab/")
            }
            for marks in (metadata.labels, metadata.annotations)
        )
        if self.shape is PIPELINE:
            spec[ISB_FIELD] = isb
            own_labels |= {labels.ISB_ROLLOUT: self.isb_rollout, labels.ISB_CHILD: isb}
        riders = [
            Rider(_rider(each.definition, name, vertex, values), each.progressive, position)
            for position, each in enumerate(self.riders)
            for vertex in (self.shape.vertices(spec, name) if each.per_vertex else [""])
        ]
        return Definition(spec, own_labels, annotations, tuple(riders))


def read_order(shape: Shape, subject: Custom) -> Order:
    """Raises InvalidSpec."""
    raw, path = without_nulls(msgspec.json.decode(subject.spec) or {}), f"spec.{shape.field}"
    order = Order(
        shape,
        subject.metadata.namespace,
        convert(raw.get(shape.field), Workload, path),
        convert(raw.get("riders", ()), tuple[PipelineRider, ...], "spec.riders"),
    )
    convert(order.workload.spec, shape.inner, f"{path}.spec")
    sample = order.render(f"{subject.name}-0")
    problems = list(check_labels(sample.labels, f"{path}.metadata.labels"))
    if (
        factor := read_strategy(subject).recycle_strategy.scale_factor
    ) is not None and not 1 <= factor <= 100:
        problems.append(Problem("spec.strategy.recycleStrategy.scaleFactor", "must be from 1 to 100"))
    seen = set()
    for rider in sample.riders:
        if (identity := repr(rider.identity)) in seen:
            problems.append(
                Problem(f"spec.riders[{rider.position}].definition.metadata.name", "is used twice")
            )
        seen.add(identity)
    if len(sample.encode().encode()) > MAX_BYTES:
        problems.append(Problem("spec", f"takes more than {MAX_BYTES // 1024} KiB with its riders"))
    if problems:
        raise InvalidSpec(problems)
    return order


def read_strategy(subject: Custom) -> PipelineStrategy:
    """The CRD checks its types, so a trial can be judged by it even while the rest of the spec is wrong."""
    return msgspec.json.decode(subject.spec, type=_Strategic).strategy


def stored_on(shape: Shape, child: View) -> Definition | None:
    try:
        definition = msgspec.json.decode(child.metadata.annotations.get(ANNOTATION, ""), type=Definition)
        definition = definition.with_spec()  # Without nulls, as all that we store.
        convert(definition.spec, shape.inner, "")
    except (msgspec.DecodeError, RecursionError, InvalidSpec):
        return None
    return definition


def risk_between(shape: Shape, old: Definition, new: Definition, rules: Rules) -> Risk:
    risks = [risk_of(old.spec, new.spec, rules)]
    if old.isb != new.isb:  # Whatever the rules say: a Pipeline cannot move.
        risks.append(Risk.RECREATE)
    if old.annotations.get(labels.INSTANCE) != new.annotations.get(labels.INSTANCE):
        risks.append(Risk.DATA_LOSS)
    if shape is PIPELINE and not old.buffers <= new.buffers:
        risks.append(Risk.DATA_LOSS)
    before = {repr(each.identity): each.manifest for each in old.riders}
    if any(
        each.progressive and before.get(repr(each.identity), each.manifest) != each.manifest
        for each in new.riders
    ):
        risks.append(Risk.PROGRESSIVE)
    return max(risks)


def _rider(manifest: Json, child: str, vertex: str, values: dict[str, str]) -> Json:
    filled: Json = placeholders.fill(manifest, values | ({"vertex-name": vertex} if vertex else {}))
    metadata = filled.get("metadata")
    if isinstance(metadata, dict) and isinstance(metadata.get("name"), str):
        metadata["name"] = "-".join(filter(None, (metadata["name"], child, vertex)))
    return filled
