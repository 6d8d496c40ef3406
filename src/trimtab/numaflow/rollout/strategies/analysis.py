"""The AnalysisRun that Argo Rollouts carries out on a healthy trial. Only Successful is a pass."""

from collections.abc import Sequence

import msgspec

from trimtab.model import Custom, InvalidSpec, Json, Part, Problem, Resource, clean, moment, some, timestamp
from trimtab.model.validation import convert, without_nulls
from trimtab.numaflow import labels
from trimtab.numaflow.api import others
from trimtab.numaflow.api.others import ANALYSIS_RUN, Content, status_of
from trimtab.numaflow.api.specs import Argument, TemplateRef
from trimtab.numaflow.rollout.child import Child
from trimtab.numaflow.rollout.context import RolloutContext
from trimtab.numaflow.rollout.workload import Assessment
from trimtab.planning import Cause, Dependent, Reason
from trimtab.planning.dependents import create
from trimtab.planning.plan import Patch

_PATH = "spec.strategy.analysis"
_FAILURES = {
    "Failed": Reason.ANALYSIS_FAILED,
    "Error": Reason.ANALYSIS_ERROR,
    "Inconclusive": Reason.ANALYSIS_INCONCLUSIVE,
}
_LISTS = ("metrics", "dryRun", "measurementRetention")


class _Template(Part, frozen=True):
    args: tuple[Argument, ...] = ()
    templates: tuple[TemplateRef, ...] = ()
    metrics: tuple[Json, ...] = ()
    dry_run: tuple[Json, ...] = ()
    measurement_retention: tuple[Json, ...] = ()


def assess(ctx: RolloutContext, trial: Child, promoted: Child, record: Json) -> Assessment:
    """Starts the trial's AnalysisRun, if it needs one, or reads its result, and notes that in its record."""
    if not ctx.strategy.analysis.templates:
        return Assessment(True)
    name, timeout = f"{ctx.workload.config_key}-{trial.name}", ctx.config.analysis_timeout
    began_at = moment(record.get("basicAssessmentEndTime")) or ctx.now
    run = _run_of(ctx, trial)
    phase = status_of(run).phase if run else ""
    if run and phase == "Successful" and run.spec.get("terminate"):
        phase = "Inconclusive"  # Argo calls a run that was cut short Successful.
    running = {"analysisRunName": name, "startTime": timestamp(began_at), "phase": phase}
    ended_at = record.get("analysis", {}).get("endTime") or timestamp(ctx.now)
    record["analysis"] = running | {"endTime": ended_at}
    if phase == "Successful":
        return Assessment(True)
    if run and phase in _FAILURES:
        detail = clean(status_of(run).message, 400).rstrip(".") or "no reason is given"
        summary = f"AnalysisRun {name} ended as {phase}: {detail}."
        return Assessment(False, Cause(_FAILURES[phase], summary, "Read its measurements."))
    obstacle = None if run else _start(ctx, name, trial, promoted)
    if ctx.due_or_wake(began_at + timeout):
        summary = f"AnalysisRun {name} gave no result within {timeout} s."
        advice = "Check Argo Rollouts, or raise progressive.analysisRunTimeout."
        return Assessment(False, obstacle or Cause(Reason.ANALYSIS_TIMED_OUT, summary, advice))
    record["analysis"] = running
    return Assessment(None, obstacle or Cause(Reason.ANALYSING, f"AnalysisRun {name} judges {trial.title}."))


def terminate(ctx: RolloutContext, trial: Child) -> None:
    run = _run_of(ctx, trial)
    if run and status_of(run).phase in ("", "Pending", "Running") and not run.spec.get("terminate"):
        changes, why = {"spec": {"terminate": True}}, "its trial has failed"
        patch = Patch(resource=ANALYSIS_RUN, target=run, changes=changes, why=why, blocking=False)
        ctx.other_changes.append(patch)


def _run_of(ctx: RolloutContext, trial: Child) -> Content | None:
    runs = ctx.observed.related(ANALYSIS_RUN)
    return next((each for each in runs if each.is_owned_by(trial.live) and isinstance(each.spec, dict)), None)


def _start(ctx: RolloutContext, run_name: str, trial: Child, promoted: Child) -> Cause | None:
    analysis, word = ctx.strategy.analysis, ctx.workload.placeholder
    needed = (ANALYSIS_RUN, *sorted(set(map(_resource, analysis.templates)), key=str))
    if missing := [each for each in needed if each in ctx.observed.unavailable]:
        ctx.missing_apis += missing
        summary = f"The trial cannot be analysed. {ctx.observed.unavailable[missing[0]]}"
        return Cause(Reason.API_UNAVAILABLE, summary, f"Install Argo Rollouts, or remove {_PATH}.")
    ours = {
        f"upgrading-{word}-name": trial.name,
        f"promoted-{word}-name": promoted.name,
        f"{word}-namespace": ctx.subject.metadata.namespace,
    }
    try:
        given = [*analysis.args, *(Argument(name, value) for name, value in ours.items())]
        spec = _merged(_gather(ctx, analysis.templates), given)
    except InvalidSpec as error:
        advice = "Correct the rollout or the template."
        return Cause(Reason.INVALID_ANALYSIS, f"{error}.", advice, field=error.problems[0].field)
    why, parent = f"{trial.title} is healthy", {labels.PARENT: ctx.subject.name}
    wanted = Dependent(ANALYSIS_RUN, run_name, {"spec": spec}, why, parent, reverts_edits=True)
    ctx.other_changes.append(create(wanted, trial.resource, trial.live))
    return None


def _resource(reference: TemplateRef) -> Resource[Custom]:
    return others.CLUSTER_ANALYSIS_TEMPLATE if reference.cluster_scope else others.ANALYSIS_TEMPLATE


def _gather(ctx: RolloutContext, references: Sequence[TemplateRef]) -> list[_Template]:
    """These templates and those that they include, each once."""
    found: dict[TemplateRef, _Template] = {}
    queue = list(references)
    for reference in queue:
        resource, name = _resource(reference), reference.template_name
        title = f"{resource.kind} {clean(name, 100)}"
        match = next((each for each in ctx.observed.secondary_objects(resource) if each.name == name), None)
        if match is None:
            raise InvalidSpec([Problem(f"{_PATH}.templates", f"there is no {title}")])
        if reference not in found:
            spec = without_nulls(msgspec.json.decode(match.spec))
            found[reference] = convert(spec, _Template, f"{title}: spec")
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
