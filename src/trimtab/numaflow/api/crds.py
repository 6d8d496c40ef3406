"""The five kinds: their statuses and their CRDs."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated, Literal

import msgspec

from trimtab.model import Custom, Json, Part, Resource
from trimtab.model.schema import Column, definition, doc
from trimtab.numaflow.api import specs
from trimtab.numaflow.api.inner import Count
from trimtab.planning import Status

_API = "numaplane.numaproj.io/v1alpha1"
MONO_VERTEX_ROLLOUT = Resource(_API, "MonoVertexRollout", "monovertexrollouts", Custom)
PIPELINE_ROLLOUT = Resource(_API, "PipelineRollout", "pipelinerollouts", Custom)
ISB_ROLLOUT = Resource(_API, "ISBServiceRollout", "isbservicerollouts", Custom)
CONTROLLER_ROLLOUT = Resource(_API, "NumaflowControllerRollout", "numaflowcontrollerrollouts", Custom)
CONTROLLER = Resource(_API, "NumaflowController", "numaflowcontrollers", Custom)

CONTROLLER_PREFIX = "numaflow-controller"
PAUSING_PIPELINES = "PausingPipelines"
REMEDY = "Install it with: trimtab crds --workloads=numaflow | kubectl apply -f -"


class RolloutStatus(Status, frozen=True):
    """How things stand."""

    phase: Annotated[Literal["", "Pending", "Deployed", "Failed"], doc("Whether the spec is applied.")] = ""
    message: Annotated[str, doc("Why it is not.")] = ""
    last_failure_time: Annotated[datetime | None, doc("When the phase last became Failed.")] = None
    upgrade_in_progress: Annotated[str, doc("PipelinePauseAndDrain, Progressive or nothing.")] = ""

    def urgent_fields(self) -> object:
        """Other rollouts wait for a request to pause, and people for the phase."""
        return self.holds(PAUSING_PIPELINES), self.phase, self.upgrade_in_progress


class PauseStatus(Part, frozen=True):
    """The latest pause."""

    last_pause_begin_time: Annotated[datetime | None, doc("When it began.")] = None
    last_pause_phase_change_time: Annotated[datetime | None, doc("When Pausing became Paused.")] = None
    last_pause_end_time: Annotated[datetime | None, doc("When it ended.")] = None


class ParentStatus(RolloutStatus, frozen=True):
    """How things stand."""

    name_count: Annotated[int | None, doc("The number in the next child's name.")] = None
    riders: Annotated[tuple[Json, ...], doc("The promoted child's riders, by kind and name.")] = ()
    progressive_status: Annotated[Json, doc("The latest trial, and the child that it would replace.")] = {}

    def urgent_fields(self) -> object:
        return RolloutStatus.urgent_fields(self), self.progressive_status


class _ScaleValues(Part, frozen=True):
    original_scale_min_max: str = ""
    initial: Count = 0


class _Record(Part, frozen=True):
    """The record of a trial, or of the promoted child."""

    basic_assessment_start_time: datetime | None = None
    basic_assessment_end_time: datetime | None = None
    trial_window_start_time: datetime | None = None
    failure_reasons: tuple[str, ...] = ()
    analysis: Json = {}
    scale_values: dict[str, _ScaleValues] = {}


def legible(progress: Json) -> Json:
    """Drops the records of `progressiveStatus` that cannot be read. Our CRDs leave that field schemaless.

    A trial whose record is dropped starts its window again.
    """
    kept = {}
    for name, entry in progress.items():
        with suppress(msgspec.ValidationError):
            msgspec.convert(entry, dict[str, Count] if name == "historicalPodCount" else _Record)
            kept[name] = entry
    return kept


class MonoVertexRolloutStatus(ParentStatus, frozen=True):
    """How things stand."""

    promoted_pod_selector: Annotated[str, doc("Selects the promoted child's pods.")] = ""


class PipelineRolloutStatus(ParentStatus, frozen=True):
    """How things stand."""

    pause_status: PauseStatus = PauseStatus()


class ISBServiceRolloutStatus(ParentStatus, frozen=True):
    """How things stand."""

    pause_request_status: PauseStatus = PauseStatus()


class ControllerRolloutStatus(RolloutStatus, frozen=True):
    """How things stand."""

    pause_request_status: PauseStatus = PauseStatus()


class MonoVertexRollout(Part, frozen=True):
    """A MonoVertex whose risky changes are tried beside the version in service."""

    spec: specs.MonoVertexRolloutSpec
    status: MonoVertexRolloutStatus | None = None


class PipelineRollout(Part, frozen=True):
    """A Pipeline that is changed without losing the messages in its buffers."""

    spec: specs.PipelineRolloutSpec
    status: PipelineRolloutStatus | None = None


class ISBServiceRollout(Part, frozen=True):
    """An InterStepBufferService that is changed without losing the messages in it."""

    spec: specs.ISBServiceRolloutSpec
    status: ISBServiceRolloutStatus | None = None


class NumaflowControllerRollout(Part, frozen=True):
    """A namespace's Numaflow controller, changed while its pipelines are drained."""

    spec: specs.ControllerRolloutSpec | None = None
    status: ControllerRolloutStatus | None = None


class NumaflowController(Part, frozen=True):
    """One installed version of Numaflow's controller."""

    spec: specs.ControllerSpec | None = None
    status: RolloutStatus | None = None


_COLUMNS = (
    Column("phase", ".status.phase"),
    Column("ready", '.status.conditions[?(@.type=="Ready")].status'),
    Column("upgrade in progress", ".status.upgradeInProgress"),
    Column("reason", '.status.conditions[?(@.type=="UpToDate")].reason'),
    Column("age", ".metadata.creationTimestamp", "date"),
)
_ROOTS = {
    MONO_VERTEX_ROLLOUT: MonoVertexRollout,
    PIPELINE_ROLLOUT: PipelineRollout,
    ISB_ROLLOUT: ISBServiceRollout,
    CONTROLLER_ROLLOUT: NumaflowControllerRollout,
    CONTROLLER: NumaflowController,
}


def crd(resource: Resource[Custom]) -> Json:
    made = definition(resource, _ROOTS[resource], _COLUMNS)
    if resource == CONTROLLER_ROLLOUT:
        rule = {
            "rule": f"self.metadata.name.startsWith('{CONTROLLER_PREFIX}')",
            "message": f"the name must begin with {CONTROLLER_PREFIX}",
        }
        made["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["x-kubernetes-validations"] = [rule]
    return made
