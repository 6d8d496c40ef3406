"""The AnalysisRun that Argo Rollouts carries out on a healthy trial. Only Successful is a pass."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from trimtab.model.conditions import Cause, timestamp
from trimtab.model.meta import Json, Part
from trimtab.model.plan import Patch
from trimtab.model.text import clean, some
from trimtab.model.validation import InvalidSpec, Problem, convert, without_nulls
from trimtab.numaflow import labels, mirror
from trimtab.numaflow.api.others import (
    ANALYSIS_RUN,
    ANALYSIS_TEMPLATE,
    CLUSTER_ANALYSIS_TEMPLATE,
    Content,
    status_of,
)
from trimtab.numaflow.api.specs import Argument, TemplateRef
from trimtab.numaflow.rollout.child import Child
from trimtab.numaflow.rollout.scene import Scene

_PATH = "spec.strategy.analysis"
_BAD_ENDS = ("Failed", "Error", "Inconclusive")
_LISTS = ("metrics", "dryRun", "measurementRetention")


class _Template(Part, frozen=True):
    args: tuple[Argument, ...] = ()
    templates: tuple[TemplateRef, ...] = ()
    metrics: tuple[Json, ...] = ()
    dry_run: tuple[Json, ...] = ()
    measurement_retention: tuple[Json, ...] = ()


class Outcome(NamedTuple):
    passed: bool | None
    cause: Cause | None
    status: Json


def conduct(scene: Scene, trial: Child, promoted: Child, began_at: float, stored: Json) -> Outcome:
    name, run = _name(scene, trial), _run_of(scene, trial)
    phase = status_of(run).phase if run else ""
    if run and phase == "Successful" and run.spec.get("terminate"):
        phase = "Inconclusive"  # Argo calls a run that was cut short Successful.
    status = {"analysisRunName": name, "startTime": timestamp(began_at), "phase": phase}
    ended = status | {"endTime": stored.get("endTime") or timestamp(scene.now)}
    if phase == "Successful":
        return Outcome(True, None, ended)
    if run and phase in _BAD_ENDS:
        detail = clean(status_of(run).message, 400).rstrip(".") or "no reason is given"
        cause = Cause(
            f"Analysis{phase}", f"AnalysisRun {name} ended as {phase}: {detail}.", "Read its measurements."
        )
        return Outcome(False, cause, ended)
    obstacle = None if run else _start(scene, trial, promoted)
    if scene.is_due(began_at + scene.config.analysis_timeout):
        summary = f"AnalysisRun {name} gave no result within {scene.config.analysis_timeout} s."
        late = Cause(
            "AnalysisTimedOut", summary, "Check Argo Rollouts, or raise progressive.analysisRunTimeout."
        )
        return Outcome(False, obstacle or late, ended)
    return Outcome(
        None,
        obstacle or Cause("Analysing", f"AnalysisRun {name} judges {trial.title}.", transient=True),
        status,
    )


def call_off(scene: Scene, trial: Child) -> None:
    run = _run_of(scene, trial)
    if run and status_of(run).phase in ("", "Pending", "Running") and not run.spec.get("terminate"):
        changes, why = {"spec": {"terminate": True}}, "its trial has failed"
        scene.side_changes.append(
            Patch(resource=ANALYSIS_RUN, target=run, changes=changes, why=why, blocking=False)
        )


def _name(scene: Scene, trial: Child) -> str:
    return f"{scene.shape.config_key}-{trial.name}"


def _run_of(scene: Scene, trial: Child) -> Content | None:
    runs = scene.observed.related(ANALYSIS_RUN)
    return next((each for each in runs if each.is_owned_by(trial.live) and isinstance(each.spec, dict)), None)


def _start(scene: Scene, trial: Child, promoted: Child) -> Cause | None:
    analysis, word = scene.strategy.analysis, scene.shape.word
    needed = {
        CLUSTER_ANALYSIS_TEMPLATE if each.cluster_scope else ANALYSIS_TEMPLATE for each in analysis.templates
    }
    if missing := [
        each for each in (ANALYSIS_RUN, *sorted(needed, key=str)) if each in scene.observed.unavailable
    ]:
        scene.missing_apis += missing
        summary = f"The trial cannot be analysed. {scene.observed.unavailable[missing[0]]}"
        return Cause("ApiUnavailable", summary, f"Install Argo Rollouts, or remove {_PATH}.")
    ours = {
        f"upgrading-{word}-name": trial.name,
        f"promoted-{word}-name": promoted.name,
        f"{word}-namespace": scene.subject.metadata.namespace,
    }
    try:
        given = [*analysis.args, *(Argument(name, value) for name, value in ours.items())]
        spec = _merged(_gather(scene, analysis.templates), given)
    except InvalidSpec as error:
        return Cause("InvalidAnalysis", f"{error}.", "Correct the rollout or the template.")
    wanted = mirror.Wanted(
        ANALYSIS_RUN, _name(scene, trial), {"spec": spec}, {labels.PARENT: scene.subject.name}
    )
    scene.side_changes.append(
        mirror.create(wanted, scene.shape.child, trial.live, f"{trial.title} is healthy")
    )
    return None


def _gather(scene: Scene, references: Sequence[TemplateRef]) -> list[_Template]:
    """Templates may include others. Each counts once."""
    found: dict[TemplateRef, _Template] = {}
    queue = list(references)
    for reference in queue:
        resource = CLUSTER_ANALYSIS_TEMPLATE if reference.cluster_scope else ANALYSIS_TEMPLATE
        title = f"{resource.kind} {clean(reference.template_name, 100)}"
        match = next(
            (each for each in scene.observed.around(resource) if each.name == reference.template_name), None
        )
        if match is None:
            raise InvalidSpec([Problem(f"{_PATH}.templates", f"there is no {title}")])
        if reference not in found:
            found[reference] = convert(
                without_nulls(msgspec.json.decode(match.spec)), _Template, f"{title}: spec"
            )
            queue += found[reference].templates
    return list(found.values())


def _merged(templates: Sequence[_Template], given: Sequence[Argument]) -> Json:
    arguments: dict[str, Argument] = {}
    for each in (argument for template in templates for argument in template.args):
        if each.name not in arguments or not _has_value(arguments[each.name]):
            arguments[each.name] = each
    arguments |= {each.name: each for each in given if each.name in arguments and _has_value(each)}
    if unset := [name for name, each in arguments.items() if not _has_value(each)]:
        raise InvalidSpec([Problem(f"{_PATH}.args", f"gives no value for {clean(some(unset), 200)}")])
    plain = msgspec.to_builtins(templates)
    spec = {name: [item for each in plain for item in each[name]] for name in _LISTS}
    names = [str(metric.get("name")) for metric in spec["metrics"]]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise InvalidSpec([Problem(f"{_PATH}.templates", f"define metric {clean(some(twice), 200)} twice")])
    spec["args"] = without_nulls(msgspec.to_builtins(list(arguments.values())))
    return {name: items for name, items in spec.items() if items}


def _has_value(argument: Argument) -> bool:
    return argument.value is not None or argument.value_from is not None
