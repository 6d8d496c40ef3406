import asyncio
from collections import Counter

from tests.simulation.model import loop
from trimtab.kube.throttle import Throttle


def test_stuck_requests_let_others_begin_up_to_the_limit():
    async def main():
        throttle, began = Throttle(), Counter()

        async def request():
            async with throttle:
                began[round(loop.now())] += 1
                await asyncio.sleep(30)

        await asyncio.gather(*(request() for _ in range(70)))
        return began

    assert loop.run(main()) == {0: 16, 1: 16, 2: 16, 3: 16, 30: 6}
