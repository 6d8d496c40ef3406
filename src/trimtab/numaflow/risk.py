"""How risky a change is, and which strategy that calls for."""

from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum, StrEnum
from itertools import zip_longest

from msgspec.structs import replace

from trimtab.model import Json, Part


class Preference(StrEnum):
    """What a namespace has chosen for risky changes."""

    PROGRESSIVE = "progressive"
    PAUSE_AND_DRAIN = "pause-and-drain"
    NONE = "no-strategy"


class Risk(IntEnum):
    NONE = 0
    PROGRESSIVE = 1
    DATA_LOSS = 2
    RECREATE = 3


class Strategy(StrEnum):
    """The values are those of `status.upgradeInProgress`."""

    DIRECT = ""
    PAUSE_AND_DRAIN = "PipelinePauseAndDrain"
    PROGRESSIVE = "Progressive"


class Rule(Part, frozen=True):
    path: str
    include_subfields: bool = False


class Rules(Part, frozen=True):
    recreate: tuple[Rule, ...] = ()
    data_loss: tuple[Rule, ...] = ()
    progressive: tuple[Rule, ...] = ()


def strategy_for(risk: Risk, preference: Preference) -> Strategy:
    if preference is Preference.PROGRESSIVE and risk >= Risk.PROGRESSIVE:
        return Strategy.PROGRESSIVE
    if preference is Preference.PAUSE_AND_DRAIN and risk >= Risk.DATA_LOSS:
        return Strategy.PAUSE_AND_DRAIN
    return Strategy.DIRECT


def risk_of(old_spec: Json, new_spec: Json, rules: Rules) -> Risk:
    lists = (
        (Risk.RECREATE, rules.recreate),
        (Risk.DATA_LOSS, rules.data_loss),
        (Risk.PROGRESSIVE, rules.progressive),
    )
    old, new = {"spec": old_spec}, {"spec": new_spec}
    for risk, listed in lists:
        # Numaplane's own lists spell envFrom in lower case, and so never match it.
        if any(_differs(old, new, each.path.lower().split("."), each.include_subfields) for each in listed):
            return risk
    return Risk.NONE


def _differs(old: object, new: object, path: Sequence[str], deeply: bool) -> bool:
    if old == new:
        return False
    if not path:
        return deeply or not (isinstance(old, dict) and isinstance(new, dict))
    if isinstance(old, list) or isinstance(new, list):
        pairs = zip_longest(*(each if isinstance(each, list) else () for each in (old, new)))
        return any(_differs(before, after, path, deeply) for before, after in pairs)
    return _differs(_field(old, path[0]), _field(new, path[0]), path[1:], deeply)


def _field(value: object, name: str) -> object:
    fields = value.items() if isinstance(value, dict) else ()
    return next((item for key, item in fields if key.lower() == name), None)


def _rules(under: str, names: str, deeply: bool = True) -> Iterator[Rule]:
    return (Rule(f"{under}.{name}", deeply) for name in names.split())


def _containers(under: str, names: str) -> Iterator[Rule]:
    for name in names.split():
        yield from _rules(f"{under}.{name}", "image command args env envFrom volumeMounts")


_SOURCES, _SINKS = "generator kafka http nats jetstream serving pulsar sqs", "kafka serve sqs pulsar"
_MAIN_SIDECARS = "source.udsource.container source.transformer.container sink.udsink.container"
_OTHER_SIDECARS = "udf.container sink.fallback.udsink.container sink.onSuccess.udsink.container"

SHIPPED: Mapping[str, Rules] = {
    "pipeline": Rules(
        recreate=(Rule("spec.interStepBufferServiceName"),),
        data_loss=(
            *_rules("spec", "edges.from edges.to edges.conditions templates"),
            *_containers("spec", "sideInputs.container"),
            *_containers("spec.vertices", f"{_MAIN_SIDECARS} {_OTHER_SIDECARS}"),
            *_rules("spec.vertices", "volumes udf.builtin source.transformer.builtin"),
            *_rules("spec.vertices.containerTemplate", "env envFrom"),
            *_rules("spec.vertices.initContainerTemplate", "env envFrom"),
            *_rules("spec.vertices.source", _SOURCES, deeply=False),
            *_rules("spec.vertices.sink", _SINKS, deeply=False),
        ),
        progressive=(*_rules("spec.vertices.source", _SOURCES), *_rules("spec.vertices.sink", _SINKS)),
    ),
    "interstepbufferservice": Rules(
        recreate=(
            *_rules("spec", "jetstream redis", deeply=False),
            *_rules("spec.jetstream", "replicas persistence"),
            *_rules("spec.redis.native", "replicas persistence"),
        ),
        data_loss=(
            *_rules("spec", "jetstream.version redis.native.version"),
            *_rules("spec.redis.external", "url sentinelUrl masterName"),
        ),
    ),
    "monovertex": Rules(
        progressive=(
            *_containers("spec", f"{_MAIN_SIDECARS} {_OTHER_SIDECARS} sidecars initContainers"),
            *_rules("spec", "volumes containerTemplate.env containerTemplate.envFrom"),
            *_rules("spec.source", _SOURCES),
            *_rules("spec.sink", _SINKS),
        )
    ),
    "numaflowcontroller": Rules(data_loss=(Rule("spec.version"),)),
}


def corrected_for_mono_vertex(rules: Rules) -> Rules:
    """Corrects Numaplane's list, which looks for the source under `vertices` and omits some sidecars."""
    listed = [replace(each, path=each.path.replace("spec.vertices.", "spec.")) for each in rules.progressive]
    if any(each.path == "spec.sink.udsink.container.image" for each in listed):
        listed += _containers("spec", _OTHER_SIDECARS)
    return replace(rules, progressive=tuple(listed))
