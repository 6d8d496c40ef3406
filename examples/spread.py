"""A Ray program that shows which pods its tasks land on. Run it on the head."""

import os
import time
from collections import Counter

import ray


@ray.remote(scheduling_strategy="SPREAD")
def where() -> str:
    time.sleep(0.2)
    return os.environ["RAY_CLOUD_INSTANCE_ID"]


ray.init(logging_level="error", log_to_driver=False)
for pod, tasks in sorted(Counter(ray.get([where.remote() for _ in range(16)])).items()):
    print(f"{tasks} tasks ran on {pod}")
