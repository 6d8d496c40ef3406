"""Fixtures for the tiers that have a `sandbox`."""

from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("tests.support", "tests.simulation.conformance", "tests.simulation.stories")

from tests.support.kube import Kube  # noqa: E402
from tests.support.operator import NAMESPACE, Operator  # noqa: E402
from trimtab.install.family import Family  # noqa: E402

pytest_plugins = ["tests.support.claims"]


@pytest.fixture
def kube(sandbox):
    """A client in a new namespace. Its pods go afterwards, so that they slow no later test."""
    client = Kube(sandbox).in_new_namespace()
    yield client
    for plural in ("raycronjobs", "rayjobs", "rayservices", "rayclusters", "jobs"):
        client.request("DELETE", plural, json={"propagationPolicy": "Background"})
    client.request("DELETE", "pods", json={"gracePeriodSeconds": 1})


@pytest.fixture
def start_operator(sandbox, kube):
    """Starts operators that watch the test's namespace alone."""
    with ExitStack() as stack:
        for family in Family:
            stack.callback(Kube(sandbox, NAMESPACE).delete, "leases", family.lease)

        def start(*flags, **options):
            operator = Operator(sandbox, f"--watch-namespace={kube.namespace}", *flags, **options)
            return stack.enter_context(operator)

        yield start


@pytest.fixture
def operator(start_operator):
    """One that must get through the test alive, and without logging an error."""
    process = start_operator()
    yield process
    assert process.running
    assert process.log("error") == []
