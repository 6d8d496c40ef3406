"""What the simulation assumes of an API server. The model and a real one must both pass.

A subclass supplies the `run` fixture, which calls a scenario with a `Client` for an empty namespace.
"""

import asyncio
import functools
from contextlib import aclosing

import msgspec
import pytest

from trimtab.engine.polling.api_reads import dry_run_pod
from trimtab.kube.api import Page, decode
from trimtab.kube.errors import ApiError
from trimtab.kube.lease import LEASE
from trimtab.kube.transport import ApiRequest
from trimtab.model.core import EVENT, QUOTA, SECRET, SERVICE, Custom
from trimtab.model.meta import Key, Resource, View
from trimtab.model.pod import POD

CLUSTER = Resource("ray.io/v1", "RayCluster", "rayclusters", Custom)
CONFIG_MAP = Resource("v1", "ConfigMap", "configmaps", View)
OTHER_UID = "00000000-0000-4000-8000-00000000beef"
HOLD = "example.com/hold"

POD_SPEC = {"containers": [{"name": "main", "image": "none"}], "nodeSelector": {"fits": "nowhere"}}
CLUSTER_SPEC = {"headGroupSpec": {"template": {"spec": POD_SPEC}}}


class Client:
    def __init__(self, api, namespace):
        self.api, self.namespace = api, namespace

    async def create(self, resource, name, metadata=None, **fields):
        head = {"apiVersion": resource.api_version, "kind": resource.kind}
        body = head | {"metadata": {"name": name, **(metadata or {})}} | fields
        return await self.api.create(resource, self.namespace, body)

    async def bound_pod(self, name, metadata=None):
        """A pod whose deletion no kubelet will confirm, as on a dead node."""
        return await self.create(POD, name, metadata, spec=POD_SPEC | {"nodeName": "no-such-node"})

    async def label(self, resource, view, value, **preconditions):
        changes = {"metadata": {"labels": {"colour": value}, **preconditions}}
        return await self.api.patch(resource, view.key, changes)

    async def delete_in_foreground(self, resource, view):
        options = b'{"propagationPolicy": "Foreground"}'
        await self.api.send(ApiRequest("DELETE", resource.path(*view.key), body=options))

    async def until(self, resource, view, holds):
        async with asyncio.timeout(60):
            while not holds(fresh := await self.api.get(resource, view.key)):
                await asyncio.sleep(0.1)
        return fresh

    async def watch(self, resource, version, **query):
        """Everything that a watch delivers before it times out."""
        events = self.api.watch(resource, self.namespace, version, {"timeoutSeconds": "1"} | query)
        async with aclosing(events):
            return [event async for event in events]


def scenario(test):
    def run_it(self, run):
        run(functools.partial(test, self))

    return run_it


async def refusal(request):
    with pytest.raises(ApiError) as caught:
        await request
    return caught.value


def gone(view):
    return view is None


def owned_by(owner, resource=CONFIG_MAP, **changes):
    return {"ownerReferences": [resource.owner_reference(owner) | changes]}


class Conformance:
    @scenario
    async def test_a_name_is_taken_until_its_object_is_gone(self, client):
        first = await client.create(CONFIG_MAP, "a")
        error = await refusal(client.create(CONFIG_MAP, "a"))
        assert (error.code, error.reason) == (409, "AlreadyExists")

        assert await client.api.delete(CONFIG_MAP, first.key, first.uid) is None
        second = await client.create(CONFIG_MAP, "a")
        assert second.uid != first.uid
        assert second.version > first.version

    @scenario
    async def test_a_missing_object_is_not_found(self, client):
        key = Key(client.namespace, "missing")
        assert await client.api.get(POD, key) is None
        assert (await refusal(client.api.patch(POD, key, {}))).code == 404
        assert (await refusal(client.api.delete(POD, key, OTHER_UID))).code == 404

    @scenario
    async def test_a_merge_patch_adds_and_removes_and_an_idle_one_is_no_write(self, client):
        made = await client.create(CONFIG_MAP, "a", {"labels": {"colour": "red", "size": "big"}})
        assert (await client.label(CONFIG_MAP, made, "red")).version == made.version
        patched = await client.label(CONFIG_MAP, made, None)
        assert patched.metadata.labels == {"size": "big"}
        assert patched.version > made.version

    @scenario
    async def test_preconditions_stop_a_write(self, client):
        old = await client.create(CLUSTER, "a", spec=CLUSTER_SPEC)
        seen = {"resourceVersion": old.metadata.resource_version, "uid": old.uid}
        await client.label(CLUSTER, old, "red", **seen)

        assert (await refusal(client.label(CLUSTER, old, "blue", **seen))).code == 409
        assert (await refusal(client.api.patch(CLUSTER, old.key, {"metadata": seen}, "status"))).code == 409
        assert (await refusal(client.api.delete(CLUSTER, old.key, OTHER_UID))).code == 409
        pod = await client.create(POD, "a", spec=POD_SPEC)
        assert (await refusal(client.label(POD, pod, "blue", uid=OTHER_UID))).code in (409, 422)

    @scenario
    async def test_status_has_its_own_door_and_only_the_spec_counts_as_a_generation(self, client):
        made = await client.create(CLUSTER, "a", spec=CLUSTER_SPEC, status={"reason": "create"})
        both = {"spec": {"rayVersion": "2.55.0"}, "status": {"reason": "patch"}}

        labelled = await client.label(CLUSTER, made, "red")
        assert (labelled.metadata.generation, labelled.stored_status()) == (1, {})
        reported = await client.api.patch(CLUSTER, made.key, both, "status")
        assert (reported.metadata.generation, reported.stored_status()) == (1, {"reason": "patch"})
        assert "rayVersion" not in msgspec.json.decode(reported.spec)
        edited = await client.api.patch(CLUSTER, made.key, both | {"status": {"reason": "ignored"}})
        assert (edited.metadata.generation, edited.stored_status()) == (2, {"reason": "patch"})

    @scenario
    async def test_a_finalizer_holds_an_object_until_it_is_removed(self, client):
        made = await client.create(CLUSTER, "a", {"finalizers": [HOLD]}, spec=CLUSTER_SPEC)
        held = await client.api.delete(CLUSTER, made.key, made.uid)
        assert held.terminating
        assert held.metadata.generation == 2

        last = await client.api.patch(CLUSTER, made.key, {"metadata": {"finalizers": None}})
        assert last.terminating
        assert not last.metadata.finalizers
        assert await client.api.get(CLUSTER, made.key) is None

    @scenario
    async def test_an_unscheduled_pod_goes_at_once(self, client):
        pod = await client.create(POD, "a", spec=POD_SPEC)
        assert pod.status.phase == "Pending"
        assert await client.api.delete(POD, pod.key, pod.uid) is None
        assert await client.api.get(POD, pod.key) is None

    @scenario
    async def test_a_bound_pod_lingers_and_keeps_its_name_until_it_is_forced(self, client):
        pod = await client.bound_pod("a")
        lingering = await client.api.delete(POD, pod.key, pod.uid)
        assert lingering.metadata.deletion_grace_period_seconds == 30
        assert (await client.api.delete(POD, pod.key, pod.uid)).version == lingering.version
        assert (await refusal(client.bound_pod("a"))).code == 409

        assert await client.api.delete(POD, pod.key, pod.uid, force=True) is None
        assert await client.api.get(POD, pod.key) is None

    @scenario
    async def test_a_service_gets_an_address_unless_it_is_headless(self, client):
        ports = {"ports": [{"port": 80}]}
        plain = await client.create(SERVICE, "a", spec=ports)
        headless = await client.create(SERVICE, "b", spec=ports | {"clusterIP": "None"})
        assert plain.spec.cluster_ip.count(".") == 3
        assert headless.spec.cluster_ip == "None"
        assert await client.api.delete(SERVICE, plain.key, plain.uid) is None

    @scenario
    async def test_a_secret_is_written_as_text_and_read_as_base64(self, client):
        secret = await client.create(SECRET, "a", stringData={"token": "abc"})
        stored = msgspec.json.decode(await client.api.send(ApiRequest("GET", SECRET.path(*secret.key))))
        assert (stored["data"], "stringData" in stored) == ({"token": "YWJj"}, False)

    @scenario
    async def test_dependents_follow_a_deleted_owner_even_if_they_come_late(self, client):
        owner = await client.create(CONFIG_MAP, "owner")
        early = await client.create(POD, "early", owned_by(owner), spec=POD_SPEC)
        await client.api.delete(CONFIG_MAP, owner.key, owner.uid)
        namesake = await client.create(CONFIG_MAP, "owner")
        late = await client.create(POD, "late", owned_by(owner), spec=POD_SPEC)
        kept = await client.create(POD, "kept", owned_by(namesake), spec=POD_SPEC)

        await client.until(POD, early, gone)
        await client.until(POD, late, gone)
        assert [pod.uid for pod in await client.api.list(POD, client.namespace)] == [kept.uid]

    @scenario
    async def test_foreground_deletion_waits_for_a_dependent_until_it_is_released(self, client):
        owner = await client.create(CONFIG_MAP, "owner")
        pod = await client.bound_pod("a", owned_by(owner))
        await asyncio.sleep(0.5)  # The collector goes by its own cache, which must have seen the pod.
        await client.delete_in_foreground(CONFIG_MAP, owner)
        await client.until(POD, pod, lambda fresh: fresh.terminating)
        assert (await client.api.get(CONFIG_MAP, owner.key)).metadata.finalizers == ("foregroundDeletion",)

        await client.api.patch(POD, pod.key, {"metadata": owned_by(owner, blockOwnerDeletion=False)})
        await client.until(CONFIG_MAP, owner, gone)
        assert (await client.api.get(POD, pod.key)).terminating

    @scenario
    async def test_all_pages_of_a_list_show_the_moment_it_began(self, client):
        made = [await client.create(CONFIG_MAP, name, {"labels": {"colour": "red"}}) for name in "cab"]
        await client.create(CONFIG_MAP, "unlabelled")
        pages = client.api.pages(CONFIG_MAP, client.namespace, {"limit": "2", "labelSelector": "colour"})

        first = await anext(pages)
        await client.api.delete(CONFIG_MAP, made[0].key, made[0].uid)
        items = first.items + [item async for page in pages for item in page.items or ()]
        assert len(first.items) == 2
        assert [decode(item, View).name for item in items] == ["a", "b", "c"]

    @scenario
    async def test_a_watch_replays_in_order_and_shows_leaving_the_selection_as_deletion(self, client):
        made = await client.create(CONFIG_MAP, "a")
        versions = [(await client.label(CONFIG_MAP, made, each)).version for each in ("red", "blue", None)]

        events = await client.watch(CONFIG_MAP, made.version, labelSelector="colour")
        changes = [event for event in events if event.type != "BOOKMARK"]
        assert [event.type for event in changes] == ["ADDED", "MODIFIED", "DELETED"]
        assert [decode(event.object, View).version for event in changes] == versions

    @scenario
    async def test_a_bookmark_moves_a_quiet_watch_past_what_it_does_not_select(self, client):
        first = await client.create(CONFIG_MAP, "a")
        watch = client.watch(CONFIG_MAP, first.version, labelSelector="colour", timeoutSeconds="5")
        watching = asyncio.create_task(watch)
        await asyncio.sleep(0.5)
        second = await client.create(CONFIG_MAP, "b")
        events = await watching
        assert {event.type for event in events} == {"BOOKMARK"}
        assert int(decode(events[-1].object, Page).metadata.resource_version) >= second.version

    @scenario
    async def test_a_watch_from_too_long_ago_has_expired(self, client):
        error = await refusal(client.watch(CLUSTER, 1))
        assert (error.code, error.reason) == (410, "Expired")

    @scenario
    async def test_a_quota_refuses_by_name_until_it_is_raised(self, client):
        quota = await client.create(QUOTA, "few", spec={"hard": {"pods": "1"}})
        await client.until(QUOTA, quota, lambda fresh: fresh.status.used == {"pods": "0"})
        await asyncio.sleep(0.5)  # Admission has a cache of its own.
        await client.create(POD, "a", spec=POD_SPEC)
        error = await refusal(client.create(POD, "b", spec=POD_SPEC))
        assert (error.code, error.message) == (
            403,
            'pods "b" is forbidden: exceeded quota: few, requested: pods=1, used: pods=1, limited: pods=1',
        )

        await client.api.patch(QUOTA, quota.key, {"spec": {"hard": {"pods": "2"}}})
        await client.until(QUOTA, quota, lambda fresh: fresh.status.hard == {"pods": "2"})
        await asyncio.sleep(0.5)
        assert (await client.create(POD, "b", spec=POD_SPEC)).name == "b"

    @scenario
    async def test_a_dry_run_stores_and_charges_nothing_and_validates_before_the_quota(self, client):
        async def dry_run(**container):
            spec = POD_SPEC | {"containers": [POD_SPEC["containers"][0] | container]}
            pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"}, "spec": spec}
            return await dry_run_pod(client.api, client.namespace, msgspec.json.encode(pod))

        quota = await client.create(QUOTA, "few", spec={"hard": {"pods": "1"}})
        await client.until(QUOTA, quota, lambda fresh: fresh.status.used == {"pods": "0"})
        await asyncio.sleep(0.5)  # Admission has a cache of its own.
        assert (await dry_run(), await client.api.list(POD, client.namespace)) == ("", [])
        await client.create(POD, "a", spec=POD_SPEC)
        assert await dry_run() == ""
        complaint = await dry_run(volumeMounts=[{"name": "data", "mountPath": "/data"}])
        assert complaint == 'spec.containers[0].volumeMounts[0].name: Not found: "data"'

    @scenario
    async def test_of_two_claims_on_one_version_of_a_lease_one_wins(self, client):
        lease = await client.create(LEASE, "lock", spec={"holderIdentity": ""})
        seen = {"metadata": {"resourceVersion": lease.metadata.resource_version}}
        claims = [
            client.api.patch(LEASE, lease.key, seen | {"spec": {"holderIdentity": who}}) for who in "ab"
        ]
        results = await asyncio.gather(*claims, return_exceptions=True)
        assert sorted(getattr(result, "code", 200) for result in results) == [200, 409]

    @scenario
    async def test_events_are_selected_by_field(self, client):
        for name, uid, type in [("a", "1", "Warning"), ("b", "1", "Normal"), ("c", "2", "Warning")]:
            about = {"kind": "Pod", "namespace": client.namespace, "name": "pod", "uid": uid}
            await client.create(EVENT, name, involvedObject=about, type=type)
        query = {"fieldSelector": "involvedObject.uid=1,type=Warning"}
        assert [event.name for event in await client.api.list(EVENT, client.namespace, query)] == ["a"]
