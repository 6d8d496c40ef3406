"""`trimtab run`: the operator."""

import asyncio
import gc
import os
import re
import secrets
import signal
import socket
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, aclosing, suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Annotated

import structlog
import typer
import uvloop
from typer import Option

from trimtab.cli import goflags, logs
from trimtab.cli.catalogue import Workloads, catalogue, families, numaflow_catalogue
from trimtab.cli.connection import Connection, Context, Kubeconfig, connect, fail
from trimtab.engine import endpoints
from trimtab.engine.dialer import HttpDialer
from trimtab.engine.leadership import LeaseTimings
from trimtab.engine.metrics import Metrics
from trimtab.engine.operator import EngineOptions, Operator
from trimtab.install.family import Family
from trimtab.kube.errors import CredentialsError
from trimtab.model.meta import Key, Resource
from trimtab.numaflow import settings as numaflow
from trimtab.numaflow.api.others import Content
from trimtab.ray.settings import BatchScheduler, Settings

LEASE_NAME = Family.RAY.lease

log = structlog.get_logger()


def _duration(help: str) -> object:
    return Option(parser=goflags.duration, metavar="DURATION", help=help)


@dataclass(frozen=True, slots=True)
class _Launch:
    kubeconfig: str | None
    context: str | None
    engine: EngineOptions
    settings: Settings
    probes: endpoints.Address | None
    metrics: endpoints.Address | None
    families: Sequence[Family]
    numaflow: numaflow.Settings


def command(
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    watch_namespace: Annotated[str, Option(help="Namespaces to manage, with commas. Empty means all.")] = "",
    metrics_addr: Annotated[str, Option(help="Where to serve /metrics. 0 turns it off.")] = ":8080",
    health_probe_bind_address: Annotated[str, Option(help="Where to serve /healthz and /readyz.")] = ":8082",
    enable_leader_election: Annotated[bool, Option(help="Write only while holding the Lease.")] = True,
    leader_election_namespace: Annotated[str, Option(help="Where the Lease is. Empty means our own.")] = "",
    leader_election_lease_duration: Annotated[float, _duration("How long standbys wait for a leader.")] = 15,
    leader_election_renew_deadline: Annotated[float, _duration("How long writes outlast a renewal.")] = 10,
    leader_election_retry_period: Annotated[float, _duration("How often the Lease is tried.")] = 2,
    reconcile_concurrency: Annotated[int, Option(min=1, help="How many objects to work on at once.")] = 32,
    qps: Annotated[float, Option(min=0, help="Requests a second to the API server. 0 means no limit.")] = 0,
    burst: Annotated[int, Option(min=1, help="Requests that may exceed --qps at once.")] = 200,
    feature_gates: Annotated[str, Option(help="KubeRay's NAME=true|false list. Every feature is on.")] = "",
    node_loss_grace: Annotated[float, _duration("How long a pod may stay on an unreachable node.")] = 15,
    force_delete_lost_pods: Annotated[
        bool, Option(help="Also erase lost pods that stay Terminating.")
    ] = False,
    batch_scheduler: Annotated[str, Option(help=f"One of {', '.join(BatchScheduler)}.")] = "",
    enable_batch_scheduler: Annotated[bool, Option(help="The old way to choose volcano.")] = False,
    log_level: Annotated[logs.Level, Option(help="The least severe lines to log.")] = logs.Level.INFO,
    unique_replica_indices: Annotated[
        bool, Option(help="Let a deleted worker stop before its successor takes its index.")
    ] = False,
    workloads: Workloads = Family.RAY.value,
    numaflow_config_namespace: Annotated[
        str, Option(help="Where the rollouts' ConfigMaps are. Empty means our own namespace.")
    ] = "",
    tenant_controller_definitions: Annotated[
        bool, Option(help="Trust controller definitions in users' namespaces, which lends them our rights.")
    ] = False,
    numaflow_kind: Annotated[
        list[str] | None,
        Option(
            metavar="APIVERSION/KIND/PLURAL", help="One more kind for riders and definitions. Repeatable."
        ),
    ] = None,
) -> None:
    """Run the operator."""
    logs.configure(log_level)
    _review_gates(goflags.feature_gates(feature_gates, "--feature-gates"))
    try:
        timings = LeaseTimings(
            leader_election_lease_duration, leader_election_renew_deadline, leader_election_retry_period
        )
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--leader-election-*") from None
    engine = EngineOptions(
        identity=f"{socket.gethostname()}_{secrets.token_hex(4)}",
        lease=Key(leader_election_namespace, LEASE_NAME) if enable_leader_election else None,
        lease_timings=timings,
        namespaces=goflags.namespaces(watch_namespace, "--watch-namespace"),
        concurrency=reconcile_concurrency,
        qps=qps,
        burst=burst,
    )
    settings = Settings(
        cluster_domain=os.environ.get("CLUSTER_DOMAIN") or Settings().cluster_domain,
        node_loss_grace=node_loss_grace,
        force_delete_lost_pods=force_delete_lost_pods,
        unique_replica_indices=unique_replica_indices,
        batch_scheduler=_batch_scheduler(batch_scheduler, enable_batch_scheduler),
    ).switched_by(os.environ)
    probes = goflags.address(health_probe_bind_address, "--health-probe-bind-address")
    metrics = goflags.address(metrics_addr, "--metrics-addr")
    rollouts = numaflow.Settings(
        numaflow_config_namespace, tenant_controller_definitions, list(map(_extra_kind, numaflow_kind or ()))
    )
    launch = _Launch(kubeconfig, context, engine, settings, probes, metrics, families(workloads), rollouts)
    gc.freeze()  # Everything imported lives for ever, and the collector need not keep visiting it.
    try:
        uvloop.run(_serve(launch))
    except CredentialsError as error:
        fail(str(error))


def _review_gates(gates: dict[str, bool]) -> None:
    if gates.pop("KubernetesWAS", False):
        complaint = "KubernetesWAS is not supported; use --batch-scheduler for gang scheduling"
        raise typer.BadParameter(complaint, param_hint="--feature-gates")
    for gate, wanted in gates.items():
        if not wanted:
            log.warning("this gate has no effect: a feature is on wherever a spec asks for it", gate=gate)


def _batch_scheduler(name: str, volcano: bool) -> BatchScheduler | None:
    if name and volcano:
        raise typer.BadParameter("it excludes --enable-batch-scheduler", param_hint="--batch-scheduler")
    if not name:
        return BatchScheduler.VOLCANO if volcano else None
    try:
        return BatchScheduler(name)
    except ValueError:
        complaint = f"{name!r} is not one of {', '.join(BatchScheduler)}"
        raise typer.BadParameter(complaint, param_hint="--batch-scheduler") from None


def _extra_kind(text: str) -> Resource[Content]:
    match = re.fullmatch(r"((?:[a-z0-9.-]+/)?v\w+)/([A-Z]\w*)/([a-z0-9]+)", text)
    if match is None:
        complaint = f"{text!r} is not like monitoring.coreos.com/v1/PodMonitor/podmonitors"
        raise typer.BadParameter(complaint, param_hint="--numaflow-kind")
    return Resource(match[1], match[2], match[3], Content)


def _operators(launch: _Launch, connection: Connection, dialer: HttpDialer) -> Iterator[Operator]:
    """One for each family, so that neither waits for the other's Lease or rights."""
    metrics, rollouts = Metrics(), replace(launch.numaflow, home=launch.numaflow.home or connection.namespace)
    for family in launch.families:
        options = launch.engine
        if options.lease:
            options = replace(
                options, lease=Key(options.lease.namespace or connection.namespace, family.lease)
            )
        entries = catalogue(launch.settings) if family is Family.RAY else numaflow_catalogue(rollouts)
        yield Operator(
            [entry.kind for entry in entries], connection.api.transport, dialer, options, metrics=metrics
        )


async def _run_all(operators: Sequence[Operator]) -> None:
    async with asyncio.TaskGroup() as tasks:
        for operator in operators:
            tasks.create_task(operator.run())


async def _serve(launch: _Launch) -> None:
    async with AsyncExitStack() as stack:
        connection = await stack.enter_async_context(connect(launch.kubeconfig, launch.context))
        dialer = await stack.enter_async_context(aclosing(HttpDialer()))
        first, *others = operators = list(_operators(launch, connection, dialer))
        try:
            await stack.enter_async_context(endpoints.serve(first, launch.probes, launch.metrics, *others))
        except OSError as error:
            fail(f"cannot listen on --metrics-addr or --health-probe-bind-address: {error}")
        log.info("starting", version=version("trimtab"), namespaces=list(launch.engine.namespaces) or "all")
        running = asyncio.create_task(_run_all(operators))
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, running.cancel)
        with suppress(asyncio.CancelledError):
            await running
        log.info("stopped")
