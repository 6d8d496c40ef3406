"""The annotations of rollouts and their children. Those that hold a type of ours are declared beside it."""

from functools import partial

import msgspec

from trimtab.model import moment, timestamp
from trimtab.numaflow import labels
from trimtab.numaflow.api.inner import Count
from trimtab.planning import Annotation, text_state

CHILDREN, RETIRED = "Children of a rollout", "Retired Pipelines"

_flag = partial(Annotation, parse="true".__eq__, default=False)
_time: partial[Annotation[float | None]] = partial(Annotation, parse=moment, default=None, render=timestamp)
_names: partial[Annotation[list[str]]] = partial(
    Annotation,
    parse=lambda text: [name for name in map(str.strip, text.split(",")) if name],
    default=list[str](),
    on=RETIRED,
    render=lambda names: "".join(f"{name}," for name in dict.fromkeys(names)),
)

ALLOW_DATA_LOSS = _flag(
    labels.ALLOW_DATA_LOSS,
    on="PipelineRollout",
    meaning='With "true", its Pipelines are changed or deleted even if they did not drain. Off by default.',
)
MARKED_FOR_DELETION = _flag(
    labels.MARKED_FOR_DELETION, on=RETIRED, meaning='With "true", it is deleted undrained. Off by default.'
)
REQUIRES_DRAIN = _flag(
    labels.REQUIRES_DRAIN,
    on="Pipeline",
    meaning='"true" once it may have read a message.',
    render=lambda _: "true",
)
RECYCLABLE_SINCE = _time(labels.RECYCLABLE_SINCE, on=CHILDREN, meaning="When it was retired.")
FAILING_SINCE = _time(labels.FAILING_SINCE, on=RETIRED, meaning="When it became Failed during its drain.")
UNUSED_SINCE = _time(
    "trimtab/unused-since", on="Retired ISB services", meaning="When its last Pipeline went."
)
DRAINS_STARTED = _names(labels.DRAINS_STARTED, meaning="The children under whose specs a drain has begun.")
DRAINS_COMPLETED = _names(labels.DRAINS_COMPLETED, meaning="The children under whose specs it did not drain.")
DRAINING_AS = text_state("trimtab/draining-as", RETIRED, "The child under whose spec it is draining now.")
EARLIER_PODS: Annotation[dict[str, int]] = Annotation(
    "trimtab/earlier-pods",
    msgspec.json.Decoder(dict[str, Count]).decode,
    {},
    CHILDREN,
    "For each vertex, how many pods were in service before the trial that this child took part in.",
    lambda pods: msgspec.json.encode(pods, order="sorted").decode(),
)
