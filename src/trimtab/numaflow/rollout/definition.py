"""What a child was made from.

A child keeps its definition in an annotation. The version in service can then be scaled, restored and
compared long after the rollout's spec has moved on, whatever defaults Numaflow has added to it.
"""

import msgspec
from msgspec import Struct

from trimtab.model.meta import Json
from trimtab.model.validation import without_nulls
from trimtab.numaflow import labels
from trimtab.numaflow.annotations import CHILDREN
from trimtab.numaflow.api.inner import ISB_FIELD
from trimtab.planning.annotations import Annotation


class RenderedRider(Struct, frozen=True, omit_defaults=True):
    """A rider of one child, with its placeholders filled in."""

    manifest: Json
    progressive: bool = False
    position: int = 0
    """In the rollout's list, for error messages."""

    @property
    def identity(self) -> tuple[object, object]:
        metadata = self.manifest.get("metadata")
        return self.manifest.get("kind"), metadata.get("name") if isinstance(metadata, dict) else None

    @property
    def path(self) -> str:
        return f"spec.riders[{self.position}].definition"


class Definition(Struct, frozen=True, omit_defaults=True):
    spec: Json
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    riders: tuple[RenderedRider, ...] = ()

    @property
    def isb(self) -> str:
        return str(self.spec.get(ISB_FIELD, ""))

    @property
    def instance(self) -> str | None:
        """Which of Numaflow's controllers runs the child."""
        return self.annotations.get(labels.INSTANCE)

    @property
    def buffers(self) -> set[tuple[str, int]]:
        """A Pipeline's buffers, by vertex and partition. Numaflow deletes those that a new spec lacks."""
        readers = (each for each in self.spec.get("vertices", ()) if "source" not in each)
        return {(each["name"], n) for each in readers for n in range(min(each.get("partitions") or 1, 1000))}

    def encode(self) -> str:
        return msgspec.json.encode(self, order="sorted").decode()

    def with_spec(self, **fields: object) -> "Definition":
        """A copy with these fields in its spec. A None removes its field."""
        return msgspec.structs.replace(self, spec=without_nulls(self.spec | fields))


DEFINITION: Annotation[Definition | None] = Annotation(
    "trimtab/definition",
    msgspec.json.Decoder(Definition).decode,
    None,
    CHILDREN,
    "The spec, labels, annotations and riders that the child was made from.",
    Definition.encode,
)
