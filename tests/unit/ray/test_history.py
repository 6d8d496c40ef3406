import pytest

from tests.support.manifests import ray_cluster, template
from tests.unit.ray.harness import ClusterHarness, condition, created, env

S3 = {"STORAGE_BACKEND": "s3", "S3_REGION": "eu"}
AZURE = {"STORAGE_BACKEND": "azureblob", "AZURE_STORAGE_ACCOUNT_URL": "https://blobs.example.com"}


def history(variables, image="collector"):
    listed = [{"name": name, "value": value} for name, value in variables.items()]
    return {"collectorOptions": {"image": image, "env": listed}}


def test_every_pod_gets_a_collector_that_sees_rays_logs_events_and_token():
    head = {"rayStartParams": {"dashboard-port": "9000"}}
    pods = created(ClusterHarness(ray_cluster(head=head, historyServerOptions=history(S3))).plan())
    collectors = []
    for pod in pods:
        ray, collector = pod["spec"]["containers"]
        collectors.append(env(collector))
        assert collector["volumeMounts"] == [{"name": "ray-logs", "mountPath": "/tmp/ray"}]
        assert collector["volumeMounts"][0] in ray["volumeMounts"]
        assert env(ray)["RAY_DASHBOARD_AGGREGATOR_AGENT_EVENTS_EXPORT_ADDR"].endswith(":8084/v1/events")
        assert env(collector).items() >= (S3 | {"RAY_AUTH_TOKEN": env(ray)["RAY_AUTH_TOKEN"]}).items()
    assert [each["RAY_ROLE"] for each in collectors] == ["Head", "Worker", "Worker"]
    assert [each.get("RAY_DASHBOARD_ADDRESS") for each in collectors] == ["http://localhost:9000", None, None]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (history(S3), None),
        (history(AZURE), None),
        (history({"STORAGE_BACKEND": "newer"}), None),
        ({}, "collectorOptions: is required"),
        (history(S3, image=""), "image: is required"),
        (history({}), "needs STORAGE_BACKEND"),
        (history({"STORAGE_BACKEND": "GCS"}), "needs GCS_BUCKET"),
        (history({"STORAGE_BACKEND": "aliyunoss", "OSS_BUCKET": "b"}), "needs OSS_ENDPOINT"),
        (history(AZURE | {"AZURE_STORAGE_AUTH_MODE": "connection_string"}), "_CONNECTION_STRING"),
        (history(S3 | {"RAY_ROLE": "Head"}), "RAY_ROLE is set by the operator"),
        (history(S3 | {"PORT": 1}), "collectorOptions.env[2].value: expected `str`"),
    ],
)
def test_the_stores_settings_are_checked(options, complaint):
    ready = condition(ClusterHarness(ray_cluster(historyServerOptions=options)).plan())
    assert (ready["reason"] == "InvalidSpec") == (complaint is not None)
    assert (complaint or "") in ready["message"]


def test_a_second_collector_is_refused():
    head = {"template": template(container={"name": "ray-history-collector"})}
    decided = ClusterHarness(ray_cluster(head=head, historyServerOptions=history(S3))).plan()
    assert "ray-history-collector is added by the operator" in condition(decided)["message"]
