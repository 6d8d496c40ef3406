import asyncio

import pytest

from tests.unit.client.cluster import FakeCluster


@pytest.fixture
def run():
    """Runs an async function on a new FakeCluster, and returns its result."""
    return lambda use: asyncio.run(use(FakeCluster()))
