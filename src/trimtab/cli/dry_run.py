"""`trimtab run --dry-run`: what the operator would do first, from one look that writes nothing."""

from collections.abc import Iterator, Sequence

from trimtab.cli.report import verdict_in, warnings_in
from trimtab.engine.operator import Operator
from trimtab.kube.api import Api
from trimtab.kube.errors import KubeError
from trimtab.model.meta import Key, Resource, View
from trimtab.model.text import some
from trimtab.planning.kind import Kind
from trimtab.planning.plan import Create, Delete, Patch, Plan
from trimtab.ray import switching

CRD = Resource(
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", View, False
)

_VERBS = {Create: "create", Patch: "update", Delete: "DELETE"}
_KEEP = "Removing that would delete the CRD, and every {kind} with it. First annotate the CRD with {mark}."
# The mark that an installer leaves on what it owns, and the annotation that makes it leave a CRD behind.
_INSTALLERS = (
    ("Helm release", "meta.helm.sh/release-name", "helm.sh/resource-policy", "keep"),
    (
        "Argo CD application",
        "argocd.argoproj.io/tracking-id",
        "argocd.argoproj.io/sync-options",
        "Delete=false",
    ),
    ("Argo CD application", "app.kubernetes.io/instance", "argocd.argoproj.io/sync-options", "Delete=false"),
    (
        "Flux Kustomization",
        "kustomize.toolkit.fluxcd.io/name",
        "kustomize.toolkit.fluxcd.io/prune",
        "disabled",
    ),
)


async def report(operator: Operator, api: Api) -> list[str]:
    rehearsed = await operator.dry_run()
    lines = [f"Warning: {problem}" for problem in operator.problems()]
    for kind in operator.kinds:
        try:
            lines += _about_crd(kind, await api.get(CRD, Key("", str(kind.resource))))
        except KubeError as error:
            lines.append(f"Note: cannot tell what installed the CRD {kind.resource}: {error}")
    deletions = 0
    for kind, subject, plan in rehearsed:
        deletions += sum(isinstance(action, Delete) for stage in plan.stages for action in stage)
        if news := [
            *_intentions(plan),
            *(f"differs: {each}" for each in switching.differences(kind.resource.kind, subject)),
        ]:
            lines += (f"{kind.resource.kind} {subject.key}", *(f"  {each}" for each in news))
    return [*lines, f"Looked at {len(rehearsed)} objects, and would delete {deletions}. Nothing was written."]


def _about_crd(kind: Kind, crd: View | None) -> Iterator[str]:
    marks = crd.metadata.labels | crd.metadata.annotations if crd else {}
    for installer, owner, protection, value in _INSTALLERS:
        if owner in marks:
            if value not in marks.get(protection, ""):
                keep = _KEEP.format(kind=kind.resource.kind, mark=f"{protection}={value}")
                name = marks[owner].partition(":")[0]
                yield f"Warning: the CRD {kind.resource} belongs to {installer} {name}. {keep}"
            return


def _intentions(plan: Plan) -> Sequence[str]:
    alike: dict[tuple[str, str, str], list[str]] = {}
    for action in (
        each for stage in plan.stages for each in stage if isinstance(each, Create | Patch | Delete)
    ):
        what = _VERBS[type(action)], action.resource.kind, action.why or "to keep its own records"
        if isinstance(action, Create) and action.resource.kind != "Pod":
            what = "create or adopt", *what[1:]  # One that lacks our label is not seen until then.
        alike.setdefault(what, []).append(action.key.name)
    lines = [f"would {verb} {kind} {some(names)}: {why}" for (verb, kind, why), names in alike.items()]
    verdict = verdict_in(plan.status or {})
    invalid = [verdict] if verdict and verdict.reason in ("InvalidSpec", "ValidationFailed") else []
    return lines + [
        f"would report: {each.summary} {each.next_step}" for each in invalid or warnings_in(plan.status or {})
    ]
