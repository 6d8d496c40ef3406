"""What users write: the specs of the five kinds."""

from typing import Annotated

from msgspec import field

from trimtab.model import Json, Part
from trimtab.model.schema import doc
from trimtab.numaflow.api.inner import ISB_FIELD


class Metadata(Part, frozen=True):
    """For the child. Placeholders such as {{.pipeline-name}} are filled in."""

    labels: Annotated[dict[str, str], doc("One that is taken out here is taken off the child.")] = {}
    annotations: Annotated[dict[str, str], doc("Likewise.")] = {}


class ChildTemplate(Part, frozen=True):
    """The Numaflow object that you want."""

    spec: Annotated[Json, doc("Its spec, as Numaflow takes it.")]
    metadata: Metadata = Metadata()

    @property
    def isb_rollout(self) -> str:
        return str(self.spec.get(ISB_FIELD) or "default")


class Rider(Part, frozen=True):
    """An object that is made for each child, and goes with it."""

    definition: Annotated[Json, doc("A whole manifest. The child's name is appended to its own.")] = {}
    progressive: Annotated[bool, doc("Whether an edit of it calls for a trial.")] = False


class PipelineRider(Rider, frozen=True):
    """An object that is made for each pipeline or for each of its vertices, and goes with it."""

    per_vertex: Annotated[bool, doc("Make one for each vertex, with {{.vertex-name}} filled in.")] = False


class Progressive(Part, frozen=True):
    """How a trial is judged."""

    assessment_schedule: Annotated[str, doc("delay,end,period,interval in seconds.")] = ""
    force_promote: Annotated[bool, doc("Promote every trial unjudged, and drain nothing.")] = False


class Argument(Part, frozen=True):
    """A value for an analysis template."""

    name: Annotated[str, doc("As the template declares it.")]
    value: Annotated[str | None, doc("The value.")] = None
    value_from: Annotated[Json | None, doc("Where Argo Rollouts finds it instead.")] = None


class TemplateRef(Part, frozen=True):
    """An AnalysisTemplate."""

    template_name: Annotated[str, doc("Its name.")] = ""
    cluster_scope: Annotated[bool, doc("It is a ClusterAnalysisTemplate.")] = False


class Analysis(Part, frozen=True):
    """What Argo Rollouts must confirm once a trial is healthy."""

    args: Annotated[tuple[Argument, ...], doc("Values for the templates.")] = ()
    templates: Annotated[tuple[TemplateRef, ...], doc("They are merged into one run.")] = ()


class Resume(Part, frozen=True):
    """How a pause ends."""

    fast_resume: Annotated[bool, doc("Return to the earlier number of pods, not to scale.min.")] = False


class Recycling(Part, frozen=True):
    """How a retired pipeline is drained."""

    scale_factor: Annotated[int | None, doc("With this percentage of its earlier pods.")] = None


class ISBServiceStrategy(Part, frozen=True):
    """How changes are made."""

    progressive: Progressive = Progressive()


class MonoVertexStrategy(ISBServiceStrategy, frozen=True):
    """How changes are made."""

    analysis: Analysis = Analysis()
    pause_resume: Resume = Resume()


class PipelineStrategy(MonoVertexStrategy, frozen=True):
    """How changes are made."""

    ppnd: Resume = Resume()
    recycle_strategy: Recycling = Recycling()


class MonoVertexRolloutSpec(Part, frozen=True):
    """The MonoVertex that you want, and how to get there."""

    mono_vertex: ChildTemplate
    strategy: MonoVertexStrategy = MonoVertexStrategy()
    riders: Annotated[tuple[Rider, ...], doc("Objects that go with each child.")] = ()


class PipelineRolloutSpec(Part, frozen=True):
    """The Pipeline that you want, and how to get there."""

    pipeline: ChildTemplate
    strategy: PipelineStrategy = PipelineStrategy()
    riders: Annotated[tuple[PipelineRider, ...], doc("Objects that go with each child.")] = ()


class ISBServiceRolloutSpec(Part, frozen=True):
    """The InterStepBufferService that you want, and how to get there."""

    inter_step_buffer_service: ChildTemplate
    strategy: ISBServiceStrategy = ISBServiceStrategy()
    riders: Annotated[tuple[Rider, ...], doc("Objects that go with each child.")] = ()


class ControllerSpec(Part, frozen=True):
    """The Numaflow controller that you want in this namespace."""

    version: Annotated[str, doc("One of the versions in the operator's controller definitions.")]
    instance_id: Annotated[str, doc("Tells several controllers apart.")] = field(
        default="", name="instanceID"
    )


class ControllerRolloutSpec(Part, frozen=True):
    """The Numaflow controller that you want, changed without losing data."""

    controller: ControllerSpec
