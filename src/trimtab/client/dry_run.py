"""Describes what the operator would do first, without writing anything."""

from collections.abc import Iterator

from trimtab.client import causes
from trimtab.client.explain import with_planned_status
from trimtab.engine.operator import Operator
from trimtab.kube import Api, KubeError
from trimtab.model import Custom, Key, Resource, View, some
from trimtab.planning import Kind, Reason
from trimtab.planning.plan import Change, Create, Delete, Patch, Plan
from trimtab.ray import switching

CRD = Resource(
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", View, False
)

_VERBS = {Create: "create", Patch: "update", Delete: "DELETE"}
_KEEP = "Removing that would delete the CRD, and every {kind} with it. First annotate the CRD with {mark}."
_ARGO_KEEP = ("argocd.argoproj.io/sync-options", "Delete=false")
_FLUX_KEEP = ("kustomize.toolkit.fluxcd.io/prune", "disabled")
# For each installer: the key that marks what it owns, and the annotation and value that make it keep a CRD.
_INSTALLERS = (
    ("Helm release", "meta.helm.sh/release-name", ("helm.sh/resource-policy", "keep")),
    ("Argo CD application", "argocd.argoproj.io/tracking-id", _ARGO_KEEP),
    ("Argo CD application", "app.kubernetes.io/instance", _ARGO_KEEP),
    ("Flux Kustomization", "kustomize.toolkit.fluxcd.io/name", _FLUX_KEEP),
)


async def report(operator: Operator, api: Api) -> list[str]:
    """The lines of the dry run for one family. Those about an object are indented under its name."""
    plans = await operator.dry_run()
    lines = [f"Warning: {problem}" for problem in operator.problems()]
    for kind in operator.kinds:
        try:
            lines += _about_crd(kind, await api.get(CRD, Key("", str(kind.resource))))
        except KubeError as error:
            lines.append(f"Note: cannot tell what installed the CRD {kind.resource}: {error}")
    for kind, subject, plan in plans:
        details = _describe(subject, plan)
        details += [f"differs: {each}" for each in switching.differences(kind.resource.kind, subject)]
        if details:
            lines += (f"{kind.resource.kind} {subject.key}", *(f"  {each}" for each in details))
    deletions = sum(isinstance(action, Delete) for _, _, plan in plans for action in plan.actions)
    return [*lines, f"Looked at {len(plans)} objects, and would delete {deletions}. Nothing was written."]


def _about_crd(kind: Kind, crd: View | None) -> Iterator[str]:
    marks = crd.metadata.labels | crd.metadata.annotations if crd else {}
    for installer, owner, (protection, value) in _INSTALLERS:
        if owner in marks:
            if value not in marks.get(protection, ""):
                keep = _KEEP.format(kind=kind.resource.kind, mark=f"{protection}={value}")
                name = marks[owner].partition(":")[0]
                yield f"Warning: the CRD {kind.resource} belongs to {installer} {name}. {keep}"
            return


def _describe(subject: Custom, plan: Plan) -> list[str]:
    alike: dict[tuple[str, str, str], list[str]] = {}
    for action in (each for each in plan.actions if isinstance(each, Change)):
        what = _VERBS[type(action)], action.resource.kind, action.why or "to keep its own records"
        if isinstance(action, Create) and action.resource.kind != "Pod":
            what = "create or adopt", *what[1:]  # It may exist without our label, and so be unseen.
        alike.setdefault(what, []).append(action.key.name)
    lines = [f"would {verb} {kind} {some(names)}: {why}" for (verb, kind, why), names in alike.items()]
    planned = with_planned_status(subject, plan)
    cause = causes.readiness(planned)
    invalid = [cause] if cause and cause.reason in (Reason.INVALID_SPEC, Reason.VALIDATION_FAILED) else []
    shown = invalid or causes.warnings(planned)
    return lines + [f"would report: {each.summary} {each.next_step}" for each in shown]
