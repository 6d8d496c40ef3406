import pytest

from tests.support.manifests import ray_cluster
from tests.unit.ray.harness import ClusterHarness, condition, created, deleted
from trimtab.ray.cluster.features.ingress import INGRESS, ROUTE
from trimtab.ray.settings import Settings


def harness(openshift=False, options=None, settings=None, **fields):
    head = {"enableIngress": True} | ({"ingressOptions": options} if options else {})
    made = ClusterHarness(ray_cluster(head=head, **fields), settings)
    if not openshift:
        made.unavailable[ROUTE] = "The cluster does not serve routes."
    return made


@pytest.mark.parametrize(
    ("openshift", "switch", "kind"),
    [(False, False, "Ingress"), (False, True, "Ingress"), (True, False, "Route"), (True, True, "Ingress")],
)
def test_openshift_gets_a_route_unless_told_otherwise(openshift, switch, kind):
    decided = harness(openshift, settings=Settings(ingress_on_openshift=switch)).plan()
    assert [each["kind"] for each in created(decided, "Ingress") + created(decided, "Route")] == [kind]


def test_the_ingress_leads_to_the_dashboard_and_inherits_only_the_users_annotations():
    annotations = {"kubernetes.io/ingress.class": "nginx", "team": "a", "trimtab/paused": "false"}
    options = {"host": "ray.example.com", "path": "/ray", "pathType": "Exact", "tls": [{"secretName": "s"}]}
    (ingress,) = created(harness(options=options, annotations=annotations).plan(), "Ingress")
    backend = {"service": {"name": "demo-head-svc", "port": {"number": 8265}}}
    paths = [{"path": "/ray", "pathType": "Exact", "backend": backend}]
    assert ingress["spec"] == {
        "ingressClassName": "nginx",
        "rules": [{"host": "ray.example.com", "http": {"paths": paths}}],
        "tls": [{"secretName": "s"}],
    }
    assert ingress["metadata"]["annotations"].keys() & annotations.keys() == {"team"}


def test_an_edit_removes_what_left_the_spec_and_keeps_what_others_added():
    made = harness(annotations={"kubernetes.io/ingress.class": "nginx", "team": "a"}).settle()
    made.children[INGRESS]["demo-head-ingress"]["metadata"]["annotations"]["theirs"] = "b"
    made.cluster["metadata"]["annotations"] = {}
    ingress = made.settle().children[INGRESS]["demo-head-ingress"]
    assert ingress["metadata"]["annotations"].keys() & {"team", "theirs"} == {"theirs"}
    assert "ingressClassName" not in ingress["spec"]


def test_it_goes_when_the_spec_stops_asking():
    made = harness().settle()
    made.cluster["spec"]["headGroupSpec"]["enableIngress"] = False
    assert deleted(made.plan()) == ["demo-head-ingress"]


def test_a_passing_denial_does_not_swap_a_route_for_an_ingress():
    made = harness(openshift=True).settle()
    made.unavailable[ROUTE] = "The operator may not list routes."
    assert not any(made.plan().stages)


@pytest.mark.parametrize(("name", "route"), [("demo", "demo-head-route"), ("a" * 46, "a" * 46)])
def test_a_routes_name_leaves_room_for_the_namespace_and_stays_valid(name, route):
    assert created(harness(openshift=True, name=name).plan(), "Route")[0]["metadata"]["name"] == route


def test_options_that_a_route_cannot_take_are_reported():
    decided = harness(openshift=True, options={"host": "ray.example.com"}).plan()
    assert "USE_INGRESS_ON_OPENSHIFT" in condition(decided, "IngressOptionsIgnored")["message"]


def test_a_missing_api_is_named_and_does_not_hold_the_pods_back():
    made = harness()
    made.unavailable[INGRESS] = "The operator may not list ingresses."
    decided = made.plan()
    assert "may not list ingresses" in condition(decided)["message"]
    assert len(created(decided)) == 3


def test_a_relative_path_is_refused():
    assert "ingressOptions.path: must start" in condition(harness(options={"path": "ray"}).plan())["message"]
