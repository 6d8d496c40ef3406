"""Typed views of the specs that rollouts pass on to Numaflow. Children are built from the raw spec.

Under Numaflow's schemaless CRDs, one wrongly typed value stops its controller from listing that kind at
all. So the fields that we read, and those that people often mistype, are checked before anything is sent.
"""

from typing import Annotated, Literal

from msgspec import Meta, field

from trimtab.model import Json, Part
from trimtab.model.template import ContainerTemplate, TemplateMeta, Toleration, Volume

ISB_FIELD = "interStepBufferServiceName"
SCALE_BOUNDS = ("min", "max", "disabled")

Count = Annotated[int, Meta(ge=0, lt=2**31)]


class Scale(Part, frozen=True):
    disabled: bool = False
    min: Count | None = None
    max: Count | None = None
    lookback_seconds: Count = 0
    zero_replica_sleep_seconds: Count = 0
    target_processing_seconds: Count = 0
    target_buffer_availability: Count = 0
    scale_up_cooldown_seconds: Count = 0
    scale_down_cooldown_seconds: Count = 0
    replicas_per_scale_up: Count = 0
    replicas_per_scale_down: Count = 0


class Lifecycle(Part, frozen=True):
    desired_phase: Literal["", "Running", "Paused", "Pausing", "Failed", "Deleting"] = ""
    pause_grace_period_seconds: Count = 30
    deletion_grace_period_seconds: Count = 0


class Limits(Part, frozen=True):
    read_batch_size: Count = 0
    read_timeout: str = ""
    buffer_max_length: Count = 0
    buffer_usage_limit: Count = 0


class Sidecar(Part, frozen=True):
    container: ContainerTemplate | None = None


class Generator(Part, frozen=True):
    rpu: Count = 0
    duration: str = ""
    msg_size: Count = 0
    key_count: Count = 0


class Source(Part, frozen=True):
    generator: Generator | None = None
    udsource: Sidecar | None = None
    transformer: Sidecar | None = None


class Sink(Part, frozen=True):
    udsink: Sidecar | None = None
    fallback: "Sink | None" = None
    on_success: "Sink | None" = None


class _Pods(Part, frozen=True, kw_only=True):
    metadata: TemplateMeta | None = None
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()
    service_account_name: str = ""
    container_template: ContainerTemplate | None = None


class _Vertex(_Pods, frozen=True, kw_only=True):
    source: Source | None = None
    udf: Sidecar | None = None
    sink: Sink | None = None
    scale: Scale = Scale()
    limits: Limits | None = None
    sidecars: tuple[ContainerTemplate, ...] = ()
    init_containers: tuple[ContainerTemplate, ...] = ()
    volumes: tuple[Volume, ...] = ()


class MonoVertexSpec(_Vertex, frozen=True, kw_only=True):
    replicas: Count | None = None
    lifecycle: Lifecycle = Lifecycle()


class VertexSpec(_Vertex, frozen=True, kw_only=True):
    name: str
    partitions: Count = 1


class Edge(Part, frozen=True):
    origin: str = field(name="from")
    to: str
    conditions: Json | None = None


class Watermark(Part, frozen=True):
    disabled: bool = False
    max_delay: str = ""


class PipelineSpec(Part, frozen=True):
    inter_step_buffer_service_name: str = ""
    vertices: tuple[VertexSpec, ...] = ()
    edges: tuple[Edge, ...] = ()
    lifecycle: Lifecycle = Lifecycle()
    limits: Limits | None = None
    watermark: Watermark | None = None
    side_inputs: tuple[Sidecar, ...] = ()
    templates: Json | None = None


class Broker(_Pods, frozen=True, kw_only=True):
    version: str = ""
    replicas: Count = 0
    persistence: Json | None = None


class Redis(Part, frozen=True):
    native: Broker | None = None
    external: Json | None = None


class ISBServiceSpec(Part, frozen=True):
    jetstream: Broker | None = None
    redis: Redis | None = None
