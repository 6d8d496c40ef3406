"""The operator's HTTP routes, metrics and Leases, taken from a real process.

No kubelet runs here, so no pod gets an address and the operator has nothing to dial.
"""

import asyncio
import socket
import sys
from contextlib import ExitStack, suppress

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from tests.release.front import kubeconfig_for
from tests.release.golden import assert_kept, each_release, recorded
from tests.simulation.jobs.manifests import JobSetup, ray_job
from tests.simulation.manifests import NAME, NAMESPACE, ray_cluster
from tests.simulation.model.apiserver import ApiServer, stamp
from tests.simulation.model.storage import annotations_of, condition, key_of, name_of
from tests.simulation.services.manifests import ServiceSetup, ray_service

PATIENCE = 60


def scrape():
    return asyncio.run(_scrape())


async def _scrape():
    server, (probes, metrics) = ApiServer(), _free_addresses(2)
    _populate(server)
    async with kubeconfig_for(server) as kubeconfig, aiohttp.ClientSession() as session:
        flags = [f"--kubeconfig={kubeconfig}", "--enable-metrics", "--log-level=error"]
        flags += [f"--health-probe-bind-address={probes}", f"--metrics-addr={metrics}"]
        flags += [f"--watch-namespace={NAMESPACE},team", "--workloads=ray,numaflow"]
        process = await asyncio.create_subprocess_exec(sys.executable, "-m", "trimtab", "run", *flags)

        async def get(address, path):
            async with session.get(f"http://{address}{path}") as response:
                return [response.status, await response.text()]

        async def until(reached):
            with suppress(TimeoutError):  # The comparison then says what is missing.
                async with asyncio.timeout(PATIENCE):
                    while process.returncode is None and not await reached():
                        await asyncio.sleep(0.1)

        async def is_reported_broken():
            return condition(server.get("rayclusters", NAMESPACE, NAME), "Ready").get("status") == "False"

        async def is_counted_as_repaired():
            code, text = await get(metrics, "/metrics")
            return code != 200 or ('cause="' in text and 'reason="' in text)

        try:
            await until(is_reported_broken)
            _report_ready(server)
            await until(is_counted_as_repaired)
            routes = {path: await get(probes, path) for path in ("/healthz", "/readyz")}
            code, text = await get(metrics, "/metrics")
        finally:
            process.kill()
            await process.wait()
    assert code == 200
    return {"routes": routes, "metrics": dict(_families(text)), "leases": dict(_leases(server))}


def _populate(server):
    server.create("rayclusters", ray_cluster(a=0))
    _report_ready(server)
    server.create("rayservices", ray_service(ServiceSetup()))
    job = server.create("rayjobs", ray_job(JobSetup()))
    status = {"jobDeploymentStatus": "Complete", "startTime": stamp(-60), "endTime": stamp()}
    server.patch("rayjobs", *key_of(job), {"status": status}, "status")


def _report_ready(server):
    facts = {"status": "True", "message": "", "observedGeneration": 1, "lastTransitionTime": stamp()}
    reasons = {"Ready": "AllPodsReady", "RayClusterProvisioned": "AllPodRunningAndReadyFirstTime"}
    conditions = [facts | {"type": type, "reason": reason} for type, reason in reasons.items()]
    server.patch("rayclusters", NAMESPACE, NAME, {"status": {"conditions": conditions}}, "status")


def _families(text):
    """A new label would split a dashboard's series, so the labels are a list, which may not grow."""
    for family in text_string_to_metric_families(text):
        if family.name.startswith("process_") and family.name != "process_cpu_seconds":
            continue  # The library's own, of which one shows that they are served.
        if not family.name.endswith("_created"):
            labels = {each.name: sorted(each.labels) for each in family.samples}
            buckets = {each.labels["le"]: True for each in family.samples if "le" in each.labels}
            yield family.name, {"type": family.type, "labels": labels, "buckets": buckets}


def _leases(server):
    """An old and a new operator run side by side during an upgrade, and must read each other's."""
    for lease in server.storage.all("leases"):
        holder = lease["spec"]["holderIdentity"]
        yield (
            name_of(lease),
            {key: text.replace(holder, "<holder>") for key, text in annotations_of(lease).items()},
        )


def _free_addresses(count):
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{each.getsockname()[1]}" for each in listeners]


@each_release
def test_every_route_metric_and_lease_is_kept(release):
    assert_kept(recorded(release, "metrics"), scrape())
