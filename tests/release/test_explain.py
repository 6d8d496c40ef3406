"""The JSON of `trimtab explain`, for objects that a release stored."""

import asyncio
import json
from unittest import mock

import pytest
from typer.testing import CliRunner

from tests.release.front import kubeconfig_for
from tests.release.golden import assert_kept, recorded, recordings
from tests.release.snapshots import load_objects
from tests.simulation.model.apiserver import ApiServer
from tests.simulation.model.loop import EPOCH
from trimtab.cli.main import app

TARGETS = {
    "cluster-with-second-head": ["raycluster/ray"],
    "cluster-crash-loop": ["raycluster/ray"],
    "job-K8sJobMode": ["rayjob/job"],
    "cron-job": ["raycronjob/cron"],
    "service-serving": ["rayservice/shop"],
    "service-failed-upgrade": ["rayservice/shop"],
    "monovertex-failed-trial": ["monovertexrollout/mv", "-n", "team"],
    "pipeline-pause-and-drain": ["pipelinerollout/pl", "-n", "team"],
}


def explain(release, name):
    snapshot = recorded(release, f"upgrades/{name}")

    async def main():
        server = ApiServer()
        load_objects(server, snapshot)
        async with kubeconfig_for(server) as kubeconfig:
            arguments = ["explain", *TARGETS[name], "-o", "json", "--kubeconfig", kubeconfig]
            return await asyncio.to_thread(CliRunner().invoke, app, arguments, catch_exceptions=False)

    with mock.patch("time.time", return_value=EPOCH + snapshot["time"]):
        result = asyncio.run(main())
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize(("release", "name"), recordings("explain"))
def test_every_key_and_value_is_kept(release, name):
    assert_kept(recorded(release, f"explain/{name}"), explain(release, name))
