"""What handback removes, what stops it, and what it costs."""

import itertools

import pytest

from tests.support.manifests import ray_job
from tests.unit.client.cluster import condition
from trimtab.client import ClientError


def test_our_conditions_causes_annotations_and_budgets_go(run):
    async def scenario(cluster):
        cluster.add_cluster("a", annotations={"trimtab/hash": "abc", "theirs": "stays"})
        announced = []
        result = await cluster.client.hand_back(on_change=announced.append)
        assert (result.obstacles, result.applied, result.changes) == ([], True, announced)
        assert announced[0] == "RayCluster default/a: our conditions go"
        stored = cluster.get("rayclusters", "a")
        assert stored["status"] == {"observedGeneration": 1, "conditions": [condition("HeadPodReady")]}
        assert stored["metadata"]["annotations"] == {"theirs": "stays"}
        assert cluster.get("services", "a-head")["metadata"]["annotations"] == {}
        assert cluster.get("poddisruptionbudgets", "a-head") is None
        assert (await cluster.client.hand_back()).changes == []

    run(scenario)


def test_a_condition_that_is_written_meanwhile_is_kept(run):
    async def scenario(cluster):
        def write_newer():
            cluster.before_patch = lambda: None
            cluster.set_status("a", conditions=[condition("Ready"), newer])

        cluster.add_cluster("a")
        newer, cluster.before_patch = condition("HeadPodReady", "False", "Newer"), write_newer
        await cluster.client.hand_back()
        assert cluster.get("rayclusters", "a")["status"]["conditions"] == [newer]

    run(scenario)


def test_an_object_that_never_holds_still_is_an_error(run):
    async def scenario(cluster):
        cluster.add_cluster("a")
        counter = itertools.count(1)
        cluster.before_patch = lambda: cluster.set_status("a", readyWorkerReplicas=next(counter))
        await cluster.client.hand_back()

    with pytest.raises(ClientError, match="RayCluster default/a keeps changing"):
        run(scenario)


def test_an_object_that_is_replaced_meanwhile_is_left_alone(run):
    async def scenario(cluster):
        def replace_it():
            cluster.before_patch = lambda: None
            cluster.server.create("rayclusters", cluster.server.delete("rayclusters", "default", "a"))
            cluster.set_status("a", conditions=[condition("Ready")])

        cluster.add_cluster("a")
        cluster.before_patch = replace_it
        await cluster.client.hand_back()
        assert cluster.get("rayclusters", "a")["status"]["conditions"] == [condition("Ready")]

    run(scenario)


@pytest.mark.parametrize(
    ("annotations", "refused", "dry_run", "obstacle"),
    [
        ({}, {}, True, ""),
        ({"trimtab/paused": "true"}, {}, False, "Only Trimtab obeys trimtab/paused"),
        ({}, {"pods": 403}, False, "Cannot read pods: you are not allowed to."),
    ],
)
def test_nothing_is_written_in_a_dry_run_or_past_an_obstacle(run, annotations, refused, dry_run, obstacle):
    async def scenario(cluster):
        cluster.add_cluster("a", annotations=annotations)
        cluster.refused = refused
        result = await cluster.client.hand_back(dry_run=dry_run)
        assert [obstacle in each for each in result.obstacles] == [True] * bool(obstacle)
        assert result.changes and not result.applied
        assert cluster.sent("GET") == cluster.requests

    run(scenario)


@pytest.mark.parametrize(
    "verb", [lambda c: c.hand_back(), lambda c: c.list_fleet("")], ids=["handback", "list"]
)
def test_reads_do_not_grow_with_the_fleet(run, verb):
    def reads(size):
        async def scenario(cluster):
            for number in range(size):
                cluster.add_cluster(f"c{number}", f"team-{number % 3}")
                job = ray_job(f"j{number}")
                job["metadata"]["namespace"] = "default"
                cluster.server.create("rayjobs", job)
            await verb(cluster.client)
            return [(each.path, str(each.query)) for each in cluster.sent("GET")]

        return run(scenario)

    few, many = reads(1), reads(20)
    assert few == many
    assert len(set(many)) == len(many)
