"""Everything that is wrong with one manifest, and what the operator would make of it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec

from trimtab.check import shape, traps
from trimtab.check.reading import Manifest
from trimtab.model.core import Custom, CustomMeta
from trimtab.model.meta import Json
from trimtab.model.validation import InvalidSpec, Problem, convert, without_nulls
from trimtab.numaflow import offline as numaflow
from trimtab.ray import offline as ray
from trimtab.ray.settings import Settings


@dataclass(slots=True)
class Review:
    is_ours: bool = True
    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    objects: list[Json] = field(default_factory=list)


class Reviewer:
    def __init__(self, crds: list[Json], settings: Settings) -> None:
        self._crds, self._settings = {each["spec"]["names"]["kind"]: each["spec"] for each in crds}, settings
        self._groups = {each["group"] for each in self._crds.values()}

    def review(self, manifest: Manifest) -> Review:
        body, review = manifest.body, Review()
        if not isinstance(body, dict):
            return Review(errors=[Problem("", "is not a Kubernetes object, which is a mapping with a kind")])
        kind, (group, _, version) = str(body.get("kind", "")), str(body.get("apiVersion", "")).partition("/")
        if kind not in self._crds:
            if group not in self._groups:
                return Review(is_ours=False)
            return Review(
                errors=[Problem("kind", f"{group} has no kind {kind!r}{shape.suggestion(kind, self._crds)}")]
            )
        served = {each["name"]: each["schema"]["openAPIV3Schema"] for each in self._crds[kind]["versions"]}
        if group != self._crds[kind]["group"] or version not in served:
            return Review(
                errors=[Problem("apiVersion", f"must be {self._crds[kind]['group']}/{next(iter(served))}")]
            )
        body = without_nulls(body | {"status": None})
        review.errors += (Problem(each, "is given twice") for each in manifest.repeated)
        review.warnings += traps.quote_start_params(body.get("spec", {}))
        for problem in (*shape.problems(body, served[version]), *_unnamed(body)):
            (review.warnings if isinstance(problem, shape.Doubt) else review.errors).append(problem)
        if not review.errors:
            self._consult_the_planner(kind, body, review)
        return review

    def _consult_the_planner(self, kind: str, body: Json, review: Review) -> None:
        given = body["metadata"]
        metadata = {name: given[name] for name in ("labels", "annotations") if name in given}
        metadata["name"] = given.get("name") or f"{given['generateName']}xxxxx"
        metadata["namespace"] = given.get("namespace") or "default"
        try:
            meta = convert(metadata, CustomMeta, "metadata")
            subject = Custom(meta, msgspec.Raw(msgspec.json.encode(body.get("spec", {}), order="sorted")))
            is_ray = kind.startswith("Ray")
            review.objects = (
                ray.objects(kind, subject, self._settings) if is_ray else numaflow.objects(kind, subject)
            )
        except InvalidSpec as error:
            review.errors += error.problems
        else:
            review.warnings += traps.in_valid_spec(body["spec"])


def _unnamed(body: Json) -> Iterator[Problem]:
    metadata = body.get("metadata")
    if not (isinstance(metadata, dict) and (metadata.get("name") or metadata.get("generateName"))):
        yield Problem("metadata.name", "is required")
