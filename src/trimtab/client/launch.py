"""Runs the operator: an engine for each family, and the HTTP endpoints. `trimtab.client` does not load it."""

import asyncio
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack, aclosing, suppress
from dataclasses import dataclass, replace
from importlib.metadata import version

import structlog

from trimtab.client import dry_run
from trimtab.client.api import Client, connect
from trimtab.client.catalogue import catalogue, numaflow_catalogue
from trimtab.client.errors import ClientError
from trimtab.engine import endpoints
from trimtab.engine.metrics import Metrics
from trimtab.engine.operator import EngineOptions, Operator
from trimtab.engine.polling.dialer import Dialer, HttpDialer
from trimtab.engine.polling.proxy_dialer import ProxyDialer
from trimtab.install.family import Family
from trimtab.kube.credentials import Credentials
from trimtab.model.meta import Key
from trimtab.model.text import clean
from trimtab.numaflow import config as numaflow
from trimtab.ray.dashboard.nodes import PROXIED_TOKEN_HEADER
from trimtab.ray.settings import Settings

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class LaunchOptions:
    kubeconfig: str | None
    context: str | None
    engine: EngineOptions
    settings: Settings
    probes: endpoints.Address | None
    metrics: endpoints.Address | None
    families: Sequence[Family]
    numaflow: numaflow.Settings
    use_kubernetes_proxy: bool = False


def _dialer(launch: LaunchOptions) -> HttpDialer | ProxyDialer:
    if launch.use_kubernetes_proxy:
        return ProxyDialer(Credentials(launch.kubeconfig, launch.context), PROXIED_TOKEN_HEADER)
    return HttpDialer()


def _operators(launch: LaunchOptions, client: Client, dialer: Dialer) -> Iterator[Operator]:
    """Makes an operator for each family, so that neither waits for the other's Lease or rights."""
    metrics, rollouts = Metrics(), replace(launch.numaflow, home=launch.numaflow.home or client.namespace)
    for family in launch.families:
        options = launch.engine
        if options.lease:
            options = replace(options, lease=Key(options.lease.namespace or client.namespace, family.lease))
        entries = catalogue(launch.settings) if family is Family.RAY else numaflow_catalogue(rollouts)
        yield Operator(
            [entry.kind for entry in entries], client.api.transport, dialer, options, metrics=metrics
        )


async def _run_all(operators: Sequence[Operator]) -> None:
    async with asyncio.TaskGroup() as tasks:
        for operator in operators:
            tasks.create_task(operator.run())


async def serve(launch: LaunchOptions) -> None:
    """Runs the operator until SIGTERM or SIGINT."""
    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(connect(launch.kubeconfig, launch.context))
        dialer = await stack.enter_async_context(aclosing(_dialer(launch)))
        first, *others = operators = list(_operators(launch, client, dialer))
        try:
            await stack.enter_async_context(endpoints.serve(first, launch.probes, launch.metrics, *others))
        except OSError as error:
            message = f"cannot listen on --metrics-addr or --health-probe-bind-address: {error}"
            raise ClientError(message) from error
        log.info("starting", version=version("trimtab"), namespaces=list(launch.engine.namespaces) or "all")
        running = asyncio.create_task(_run_all(operators))
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, running.cancel)
        with suppress(asyncio.CancelledError):
            await running
        log.info("stopped")


async def preview(launch: LaunchOptions, on_line: Callable[[str], None]) -> None:
    """Makes a dry run, and passes on each line of its report."""
    async with (
        connect(launch.kubeconfig, launch.context) as client,
        aclosing(_dialer(launch)) as dialer,
    ):
        for operator in _operators(launch, client, dialer):
            for line in await dry_run.report(operator, client.api):
                on_line(("  " if line.startswith(" ") else "") + clean(line))
