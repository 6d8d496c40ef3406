"""NumaflowController: the objects of one version's definition, kept in the controller's namespace."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import msgspec

from trimtab.model.meta import Json, Part
from trimtab.model.text import clean, some
from trimtab.model.validation import DNS_1123_LABEL, InvalidSpec, Problem, convert, without_nulls
from trimtab.model.yamltext import read_documents
from trimtab.numaflow import config, labels, lifetime, manifests, mirror, placeholders, status
from trimtab.numaflow.api.crds import CONTROLLER
from trimtab.numaflow.api.others import DEPLOYMENT, HOME_CONFIG, TENANT_CONFIG, status_of
from trimtab.numaflow.api.specs import ControllerSpec
from trimtab.numaflow.settings import Settings
from trimtab.numaflow.status import Health, Standing
from trimtab.numaflow.workloads import has_rolled
from trimtab.planning.cause import Cause
from trimtab.planning.conditions import unready
from trimtab.planning.observed import Observed
from trimtab.planning.plan import Change, Delete, Plan, Stage
from trimtab.planning.reasons import Reason

PURPOSE = "numaflow-controller-definitions"


class _Definition(Part, frozen=True):
    version: str | float
    full_spec: str


class _Definitions(Part, frozen=True):
    controller_definitions: tuple[_Definition, ...] = ()


def plan(observed: Observed, settings: Settings) -> Plan:
    subject, stored = observed.subject, observed.subject.stored_status()
    if subject.terminating:
        return lifetime.farewell(observed, CONTROLLER)
    if blindness := status.blindness(observed):
        return Plan(status=unready(stored, blindness, subject.metadata.generation, observed.now))
    standing, stages, spec = Standing(), list[Stage](), ControllerSpec("")
    try:
        spec = read_spec(msgspec.json.decode(subject.spec), "spec")
        configured = config.read(observed)
        standing.fault = configured.fault
        if configured.fault is None:
            stages = _stages(
                observed, settings, list(_wanted(observed, settings, configured, spec)), standing
            )
    except InvalidSpec as error:
        standing.fault = status.invalid(error)
    if any(stages):
        standing.pending = Cause(Reason.UPDATING, f"Version {clean(spec.version, 60)} is applied.")
    standing.health = _health(observed, spec)
    new = status.compose(observed, standing)
    missing = [each for each in settings.kinds if each in observed.unavailable] if standing.fault else []
    warning = status.new_warning(stored, new, standing)
    return Plan(stages, new, status.is_urgent(stored, new), missing_apis=missing, warning=warning)


def read_spec(raw: object, path: str) -> ControllerSpec:
    spec = convert(without_nulls(raw), ControllerSpec, path)
    # It goes into manifests that we apply with our own rights, so it must stay a piece of a name.
    if spec.instance_id and not DNS_1123_LABEL.fullmatch(spec.instance_id):
        raise InvalidSpec(
            [Problem(f"{path}.instanceID", "may have only lower-case letters, digits and dashes")]
        )
    return spec


def _suffix(spec: ControllerSpec) -> str:
    return f"-{spec.instance_id}" if spec.instance_id else ""


def _wanted(
    observed: Observed, settings: Settings, configured: config.Config, spec: ControllerSpec
) -> Iterator[mirror.Wanted]:
    text, where = _full_spec(observed, settings, spec.version)
    try:
        documents = _documents(
            placeholders.fill(text, {"InstanceID": spec.instance_id, "InstanceSuffix": _suffix(spec)})
        )
    except ValueError as error:
        raise InvalidSpec([Problem(where, str(error))]) from None
    subject, permits = observed.subject, configured.included_resources.admits
    if not documents:  # Applying nothing would remove the controller.
        raise InvalidSpec([Problem(where, "is empty")])
    for position, document in enumerate(documents):
        path, namespace = f"{where}[{position}]", subject.metadata.namespace
        manifest = convert(without_nulls(document), Json, path)
        wanted = manifests.admit(manifest, path, namespace, settings.kinds, permits, "includedResources")
        yield replace(wanted, labels={**wanted.labels, labels.TRACKING: subject.name})


_documents = lru_cache(maxsize=16)(read_documents)


def _full_spec(observed: Observed, settings: Settings, version: str) -> tuple[str, str]:
    """The text, and where it is from. One unreadable ConfigMap does not hide the others."""
    tenants = (
        config.labelled(observed.secondary_objects(TENANT_CONFIG), PURPOSE)
        if settings.tenant_definitions
        else []
    )
    known, unreadable = [], ""
    for config_map in (*tenants, *config.labelled(observed.secondary_objects(HOME_CONFIG), PURPOSE)):
        for key, text in sorted(config_map.data.items()):
            where = f"ConfigMap {config_map.key}, {key}"
            try:
                definitions = config.parse(text, _Definitions, where).controller_definitions
            except InvalidSpec as error:
                definitions, unreadable = (), f" ({error})"
            for each in definitions:
                if str(each.version) == version:
                    return each.full_spec, f"{where}: fullSpec"
                known.append(str(each.version))
    complaint = f"no definition in namespace {settings.home} has version {version!r}"
    raise InvalidSpec(
        [Problem("spec.version", f"{complaint}; they have {some(known, 8) or 'none'}{unreadable}")]
    )


def _stages(
    observed: Observed, settings: Settings, wanted: list[mirror.Wanted], standing: Standing
) -> list[Stage]:
    """What a Deployment needs comes before it, and what it needed goes after it."""
    existing = {
        (resource, each.name): each for resource in settings.kinds for each in observed.owned(resource)
    }
    groundwork, deployments = list[Change](), list[Change]()
    for each in wanted:
        if absence := observed.unavailable.get(each.resource):
            standing.fault = Cause(
                Reason.API_UNAVAILABLE, f"Cannot make {each.resource.kind} {each.name}. {absence}"
            )
            return []
        present = existing.pop((each.resource, each.name), None)
        if present is None:
            change: Change | None = mirror.create(each, CONTROLLER, observed.subject, "the definition has it")
        else:
            change = mirror.update(each, present, "it differs from its definition")
        if change:
            (deployments if each.resource == DEPLOYMENT else groundwork).append(change)
    leftovers = [
        Delete(resource=resource, target=each, noun=resource.kind, why="the definition no longer has it")
        for (resource, _), each in existing.items()
        if not each.terminating
    ]
    return [groundwork, deployments, leftovers]


def _health(observed: Observed, spec: ControllerSpec) -> Health | None:
    name = f"numaflow-controller{_suffix(spec)}"
    deployment = next((each for each in observed.owned(DEPLOYMENT) if each.name == name), None)
    if deployment is None:
        return None
    if has_rolled(deployment):
        return Health()
    for each in status_of(deployment).conditions:
        if each.reason == "ProgressDeadlineExceeded" or (each.type, each.status) == (
            "ReplicaFailure",
            "True",
        ):
            summary = f"Deployment {name} does not roll out: {clean(each.message, 400).rstrip('.')}."
            return Health(Cause(Reason.DEGRADED, summary, "Look at its pods."), False, "Degraded")
    return Health(Cause(Reason.PROGRESSING, f"Deployment {name} is rolling out."), False, "Progressing")
