"""The real API server's half of the conformance tests, which keep the simulation's model honest."""

import asyncio
from contextlib import aclosing

import pytest

from tests.simulation.conformance import Client, Conformance
from trimtab.kube.api import Api
from trimtab.kube.credentials import Credentials
from trimtab.kube.transport import HttpTransport


class TestRealApiServer(Conformance):
    @pytest.fixture
    def run(self, sandbox, kube):
        async def against_the_sandbox(scenario):
            async with aclosing(HttpTransport(Credentials(str(sandbox.kubeconfig)))) as transport:
                await scenario(Client(Api(transport), kube.namespace))

        return lambda scenario: asyncio.run(against_the_sandbox(scenario))
