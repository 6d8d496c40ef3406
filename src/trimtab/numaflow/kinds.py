"""The five kinds, as the engine takes them."""

from functools import partial

from trimtab.model.meta import Resource, View
from trimtab.numaflow import config, labels
from trimtab.numaflow.api import crds, others
from trimtab.numaflow.controller import installation, rollout
from trimtab.numaflow.rollout import planner, riders, shapes
from trimtab.numaflow.rollout.shapes import Shape
from trimtab.numaflow.settings import Settings
from trimtab.planning.kind import Kind, NestedWatch, SecondaryWatch, Watch

INSTALL_NUMAFLOW = "Install Numaflow's CRDs."


def numaflow_kinds(settings: Settings) -> list[Kind]:
    configuration = config.secondary(settings)
    kind = partial(Kind, remedy=crds.REMEDY, places_pods=False)
    templates = [
        SecondaryWatch(Watch(each, "", optional=True))
        for each in (others.ANALYSIS_TEMPLATE, others.CLUSTER_ANALYSIS_TEMPLATE)
    ]
    pipelines = [_ours(crds.PIPELINE_ROLLOUT), _numaflows(others.PIPELINE)]

    def parent(shape: Shape, parts: list[Watch], secondary_objects: list[SecondaryWatch]) -> Kind:
        watches = [
            Watch(each, labels.PARENT, label_names_parent=True, optional=True)
            for each in (others.ANALYSIS_RUN, *riders.kinds(settings))
        ]
        children = NestedWatch(
            shape.child,
            [Watch(shape.pods, shape.pod_label), *parts],
            matters=partial(_does_the_work, shape),
            remedy=INSTALL_NUMAFLOW,
        )
        plan = partial(planner.plan, shape=shape, settings=settings)
        return kind(shape.rollout, watches, plan, children, secondary=[*configuration, *secondary_objects])

    return [
        parent(shapes.MONO_VERTEX, [], templates),
        parent(
            shapes.PIPELINE,
            [Watch(others.VERTEX, labels.PIPELINE_NAME, optional=True, remedy=INSTALL_NUMAFLOW)],
            [
                *templates,
                _ours(crds.ISB_ROLLOUT),
                _ours(crds.CONTROLLER_ROLLOUT),
                _numaflows(others.ISB_SERVICE),
            ],
        ),
        parent(shapes.ISB_SERVICE, [Watch(others.STATEFUL_SET, labels.ISB_NAME)], pipelines),
        kind(
            crds.CONTROLLER_ROLLOUT,
            [Watch(crds.CONTROLLER, "", remedy=crds.REMEDY)],
            rollout.plan,
            secondary=[*configuration, *pipelines, _ours(crds.ISB_ROLLOUT)],
        ),
        kind(
            crds.CONTROLLER,
            [Watch(each, labels.TRACKING, optional=True) for each in settings.kinds],
            partial(installation.plan, settings=settings),
            secondary=configuration,
        ),
    ]


def _ours(resource: Resource[View]) -> SecondaryWatch:
    return SecondaryWatch(Watch(resource, "", remedy=crds.REMEDY))


def _numaflows(resource: Resource[View]) -> SecondaryWatch:
    return SecondaryWatch(Watch(resource, "", optional=True, remedy=INSTALL_NUMAFLOW))


def _does_the_work(shape: Shape, part: View) -> bool:
    """Daemons and Jobs carry their parent's name too."""
    return part.metadata.labels.get(labels.COMPONENT) == shape.component
