"""GCS fault tolerance: the head's state lives outside its pod, so that workers and actors outlive it.

The state is in `redis_store` or `embedded_store`. `fence` shuts a lost head out of it, and
`redis_cleanup` removes a deleted cluster's keys.
"""

from collections.abc import Iterator

from trimtab.model import Problem
from trimtab.model.core import JOB
from trimtab.planning.dependents import watch
from trimtab.ray.cluster.annotations import FT_ENABLED
from trimtab.ray.cluster.context import ClusterContext
from trimtab.ray.cluster.draft import PodDraft, default_env
from trimtab.ray.cluster.fault_tolerance import embedded_store, fence, redis_cleanup, redis_store
from trimtab.ray.cluster.feature import Feature
from trimtab.ray.cluster.spec import Cluster


def shape(pod: PodDraft) -> None:
    cluster = pod.cluster
    if pod.is_head:
        pod.annotations[FT_ENABLED.key] = str(cluster.fault_tolerant).lower()
    if not cluster.fault_tolerant:
        return
    if not pod.is_head:
        default_env(pod.ray, "RAY_gcs_rpc_server_reconnect_timeout_s", "600")
    elif embedded_store.in_use(cluster):
        embedded_store.connect(pod)
    else:
        redis_store.connect(pod)
        if not redis_store.why_unguarded(cluster):
            redis_store.add_guard(pod)


def prepare(ctx: ClusterContext) -> None:
    cluster = ctx.cluster
    if embedded_store.in_use(cluster):
        embedded_store.prepare(ctx)
    needs_finalizer = redis_store.in_use(cluster) and cluster.settings.redis_cleanup
    if needs_finalizer and redis_cleanup.FINALIZER not in ctx.subject.metadata.finalizers:
        ctx.intent.append(redis_cleanup.add_finalizer(ctx.subject))
    fence.update_records(ctx)


def problems(cluster: Cluster) -> Iterator[Problem]:
    annotated = cluster.subject.metadata.annotations.get(FT_ENABLED.key)
    if annotated and cluster.spec.gcs_fault_tolerance_options is not None:
        yield Problem(FT_ENABLED.field, f"cannot be set together with {redis_store.OPTIONS_PATH}")
    yield from redis_store.problems(cluster)
    yield from embedded_store.problems(cluster)
    yield from redis_cleanup.TIMEOUT.problems(cluster.subject)


FEATURE = Feature(problems=problems, shape=shape, prepare=prepare, watches=[embedded_store.WATCH, watch(JOB)])
