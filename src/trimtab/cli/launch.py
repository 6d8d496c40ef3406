"""The operator's process, once its flags are read: an engine for each family, and the endpoints."""

import asyncio
import signal
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, aclosing, suppress
from dataclasses import dataclass, replace
from importlib.metadata import version

import structlog
import typer

from trimtab.cli import dry_run
from trimtab.cli.catalogue import catalogue, numaflow_catalogue
from trimtab.cli.connection import Connection, connect, fail
from trimtab.engine import endpoints
from trimtab.engine.metrics import Metrics
from trimtab.engine.operator import EngineOptions, Operator
from trimtab.engine.polling.dialer import Dialer, HttpDialer
from trimtab.engine.polling.proxy_dialer import ProxyDialer
from trimtab.install.family import Family
from trimtab.kube.credentials import Credentials
from trimtab.model.meta import Key
from trimtab.model.text import clean
from trimtab.numaflow import settings as numaflow
from trimtab.ray.dashboard.nodes import PROXIED_TOKEN_HEADER
from trimtab.ray.settings import Settings

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Launch:
    kubeconfig: str | None
    context: str | None
    engine: EngineOptions
    settings: Settings
    probes: endpoints.Address | None
    metrics: endpoints.Address | None
    families: Sequence[Family]
    numaflow: numaflow.Settings
    use_kubernetes_proxy: bool = False


def _dialer(launch: Launch) -> HttpDialer | ProxyDialer:
    if launch.use_kubernetes_proxy:
        return ProxyDialer(Credentials(launch.kubeconfig, launch.context), PROXIED_TOKEN_HEADER)
    return HttpDialer()


def _operators(launch: Launch, connection: Connection, dialer: Dialer) -> Iterator[Operator]:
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


async def serve(launch: Launch) -> None:
    async with AsyncExitStack() as stack:
        connection = await stack.enter_async_context(connect(launch.kubeconfig, launch.context))
        dialer = await stack.enter_async_context(aclosing(_dialer(launch)))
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


async def rehearse(launch: Launch) -> None:
    async with (
        connect(launch.kubeconfig, launch.context) as connection,
        aclosing(_dialer(launch)) as dialer,
    ):
        for operator in _operators(launch, connection, dialer):
            for line in await dry_run.report(operator, connection.api):
                typer.echo(("  " if line.startswith(" ") else "") + clean(line))
