"""`driver.py [--short-tasks]`, on the head: keeps nearly idle tasks and actors going on the exposed worker.

Work that asks for the resource `spare` can move to the spare worker. Work that asks for `successor` has to
wait for a new pod.
"""

import itertools
import socket
import sys
import threading
import time

import ray
from journal import FOLDER, note

CASES = ("spare", "successor")


@ray.remote(num_cpus=0, max_retries=-1)
def long_task(case):
    note("task started", case=case)
    threading.Event().wait()


@ray.remote(num_cpus=0, max_retries=0, resources={"successor": 1})
def short_task():
    return socket.gethostname()


@ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=-1)
class Actor:
    def __init__(self, case):
        self.latest = None
        note("actor started", case=case)

    def call(self, number):
        if number == self.latest:
            note("call repeated")
        self.latest = number
        return socket.gethostname()


def task(case):
    ray.get(long_task.options(resources={case: 1}).remote(case))


def actor(case):
    handle = Actor.options(resources={case: 1}).remote(case)
    for number in itertools.count():
        note("actor answered", case=case, pod=ray.get(handle.call.remote(number)))
        time.sleep(0.5)


def short_tasks():
    while True:
        try:
            note("task finished", pod=ray.get(short_task.remote()))
        except ray.exceptions.RayError as error:
            note("task failed", error=repr(error))
        time.sleep(0.5)


def record_failure(failure):
    note("driver failed", error=repr(failure.exc_value))


def main():
    ray.init(log_to_driver=False)
    # All work must start on the exposed worker, but an affinity would also steer its retries.
    while "standby" not in ray.cluster_resources():
        time.sleep(0.2)
    (spare,) = (each["Resources"] for each in ray.nodes() if "standby" in each["Resources"])
    placeholder = ray.util.placement_group([{"standby": 1, "spare": spare["spare"]}])
    assert placeholder.wait(120)
    note("spare occupied")

    threading.excepthook = record_failure
    for work, case in itertools.product((task, actor), CASES):
        threading.Thread(target=work, args=[case]).start()
    if "--short-tasks" in sys.argv:
        threading.Thread(target=short_tasks).start()

    while not (FOLDER / "free-the-spare").exists():
        time.sleep(0.2)
    ray.util.remove_placement_group(placeholder)
    note("spare freed")
    threading.Event().wait()


main()
