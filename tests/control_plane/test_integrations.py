"""What a RayCluster makes besides pods, on a real API server. Other projects' CRDs are stand-ins."""

import pytest

from tests.support.manifests import ray_cluster
from tests.support.stand_ins import CertManager, serving
from tests.support.waiting import eventually, throughout
from trimtab.model.core import SERVICE
from trimtab.ray.cluster.features.gang import PLUGINS_POD_GROUP, VOLCANO_POD_GROUP
from trimtab.ray.cluster.features.ingress import INGRESS, ROUTE
from trimtab.ray.cluster.features.network_policy import NETWORK_POLICY
from trimtab.ray.cluster.features.tls import CERTIFICATE, ISSUER


def read(kube, resource, name):
    return kube.request("GET", resource.plural, name, api_version=resource.api_version) or {}


def test_the_ingress_and_the_policies_follow_the_spec(kube, operator):
    head = {"enableIngress": True, "ingressOptions": {"tls": [{"secretName": "site"}]}}
    kube.create(ray_cluster(head=head, annotations={"team": "a"}, networkPolicy={}))
    kube.wait_ready()
    assert read(kube, INGRESS, "demo-head-ingress")["spec"]["tls"] == [{"secretName": "site"}]
    assert read(kube, NETWORK_POLICY, "demo-workers-small")["spec"]["policyTypes"] == ["Ingress", "Egress"]

    spec = {"headGroupSpec": {"ingressOptions": None}, "networkPolicy": {"mode": "DenyAllEgress"}}
    kube.patch("rayclusters", "demo", {"metadata": {"annotations": {"team": None}}, "spec": spec})
    eventually(lambda: "tls" not in read(kube, INGRESS, "demo-head-ingress")["spec"])
    assert "team" not in read(kube, INGRESS, "demo-head-ingress")["metadata"]["annotations"]
    eventually(lambda: "ingress" not in read(kube, NETWORK_POLICY, "demo-head")["spec"])

    spec = {"headGroupSpec": {"enableIngress": False}, "networkPolicy": None}
    kube.patch("rayclusters", "demo", {"spec": spec})
    eventually(lambda: not read(kube, INGRESS, "demo-head-ingress"))
    eventually(lambda: not read(kube, NETWORK_POLICY, "demo-head"))


def test_edits_reach_the_head_service_and_it_keeps_its_address_and_node_ports(kube, operator):
    def service():
        return read(kube, SERVICE, "demo-head-svc")

    kube.create(ray_cluster())
    kube.wait_ready()
    kube.edit("headGroupSpec/serviceType", "NodePort")
    eventually(lambda: kube.condition("HeadServiceOutdated")["reason"] == "ClusterIPIsImmutable")
    kube.delete("services", "demo-head-svc")
    before = eventually(lambda: service()["spec"])
    eventually(lambda: not kube.condition("HeadServiceOutdated"))

    kube.edit("headGroupSpec/headService", {"spec": {"ports": [{"name": "extra", "port": 81}]}})
    kube.edit("headServiceAnnotations", {"team": "a"})
    eventually(lambda: service()["metadata"]["annotations"]["team"])
    assert service()["spec"]["clusterIP"] == before["clusterIP"]
    assert service()["spec"]["ports"][1:] == before["ports"]

    kube.patch("rayclusters", "demo", {"spec": {"headGroupSpec": {"serviceType": "ClusterIP"}}})
    eventually(lambda: service()["spec"]["type"] == "ClusterIP")
    kube.wait_ready()


@pytest.mark.slow
def test_openshift_gets_a_route(kube, start_operator):
    with serving(kube, ROUTE):
        start_operator()
        kube.create(ray_cluster(head={"enableIngress": True}))
        kube.wait_ready()
        assert read(kube, ROUTE, "demo-head-route")["spec"]["to"]["name"] == "demo-head-svc"
        assert not read(kube, INGRESS, "demo-head-ingress")


def test_a_missing_scheduler_is_named_and_picked_up_once_installed(kube, start_operator):
    start_operator("--enable-batch-scheduler=true")
    kube.create(ray_cluster())
    assert "podgroups.scheduling.volcano.sh" in kube.wait_reason("ApiUnavailable")
    assert kube.pods() == {}
    with serving(kube, VOLCANO_POD_GROUP):
        kube.wait_ready()
        assert {pod["spec"]["schedulerName"] for pod in kube.pods().values()} == {"volcano"}
        kube.scale(4)
        eventually(lambda: read(kube, VOLCANO_POD_GROUP, "ray-demo-pg")["spec"]["minMember"] == 5)


@pytest.mark.slow
def test_a_pod_group_with_an_owner_but_no_controller_is_taken_over(kube, start_operator):
    manifest = ray_cluster()
    manifest["metadata"]["labels"] = {"ray.io/gang-scheduling-enabled": "true"}
    with serving(kube, PLUGINS_POD_GROUP):
        uid = kube.create(manifest)["metadata"]["uid"]
        owner = {"apiVersion": "ray.io/v1", "kind": "RayCluster", "name": "demo", "uid": uid}
        identity = {"apiVersion": PLUGINS_POD_GROUP.api_version, "kind": "PodGroup"}
        kube.create(identity | {"metadata": {"name": "demo", "ownerReferences": [owner]}, "spec": {}})
        start_operator("--batch-scheduler=scheduler-plugins")
        kube.wait_ready()
        eventually(lambda: read(kube, PLUGINS_POD_GROUP, "demo")["spec"]["minMember"] == 3)


def test_pods_wait_for_their_certificates_which_then_name_them(kube, operator):
    def names_the_workers():
        addresses = {"127.0.0.1", *(pod["status"]["podIP"] for pod in kube.workers().values())}
        return set(read(kube, CERTIFICATE, "ray-worker-cert-demo")["spec"]["ipAddresses"]) == addresses

    kube.create(ray_cluster(tlsOptions={"enabled": True}))
    assert "cert-manager.io" in kube.wait_reason("ApiUnavailable")
    with serving(kube, ISSUER, CERTIFICATE):
        kube.wait_reason("CertificateNotIssued")
        throughout(lambda: kube.pods() == {}, 1)
        with CertManager(kube):
            kube.wait_ready()
            eventually(names_the_workers)
            kube.scale(1)
            eventually(lambda: len(kube.workers()) == 1 and names_the_workers())
        owners = eventually(
            lambda: kube.get("secrets", "ray-head-secret-demo")["metadata"]["ownerReferences"]
        )
        assert [owner["name"] for owner in owners] == ["ray-head-cert-demo"]
