"""The model API server's half of the conformance tests."""

import random

import pytest

from tests.simulation.conformance import Client, Conformance
from tests.simulation.model import loop
from tests.simulation.model.apiserver import ApiServer
from tests.simulation.model.connection import Connection
from tests.simulation.model.controllers import GarbageCollector, Quotas
from trimtab.kube.api import Api


class TestModel(Conformance):
    @pytest.fixture
    def run(self):
        async def against_the_model(scenario):
            server = ApiServer()
            server.storage.compact()
            GarbageCollector(server)
            Quotas(server)
            await scenario(Client(Api(Connection(server, random.Random(0))), "test"))

        return lambda scenario: loop.run(against_the_model(scenario))
