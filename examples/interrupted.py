"""A Ray program that shows a task running again after its worker is lost. Run it on the head.

It gives each of the two workers a task that never ends, and ends when one of those starts a second time.
"""

import os
import threading

import ray
from ray.util.queue import Queue

WORKERS = 2


@ray.remote(num_cpus=1)
def work(number: int, starts: Queue) -> None:
    starts.put(f"Task {number} runs on {os.environ['RAY_CLOUD_INSTANCE_ID']}")
    threading.Event().wait()


ray.init(logging_level="error", log_to_driver=False)
starts = Queue(actor_options={"num_cpus": 0, "resources": {"node:__internal_head__": 0.001}})
tasks = [work.remote(number, starts) for number in range(1, WORKERS + 1)]
for _ in range(WORKERS + 1):
    print(starts.get(), flush=True)
