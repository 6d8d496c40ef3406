"""Who gets a token."""

import base64

import pytest

from tests.support.manifests import ray_cluster, template
from tests.unit.ray.harness import ClusterHarness, created, env
from trimtab.ray.cluster.planner import plan


@pytest.mark.parametrize(
    ("image", "declared", "options", "mode", "token_from", "generated"),
    [
        ("rayproject/ray:2.61.0", "2.61.0", None, "token", "demo", True),
        ("rayproject/ray:2.62.1-py312-gpu", "2.46.0", None, "token", "demo", True),
        ("rayproject/ray:2.55.0", "2.61.0", None, None, None, False),
        ("corp.example/app:3.1.0", "2.46.0", None, None, None, False),
        ("corp.example/app:3.1.0", "2.61.0", None, "token", "demo", True),
        ("corp.example/app:3.1.0", "", None, None, "demo-ray-token", True),
        ("rayproject/ray:nightly", "2.46.0", None, None, "demo-ray-token", True),
        ("rayproject/ray:2.55.0", "2.55.0", {}, None, None, True),
        ("rayproject/ray:2.55.0", "2.55.0", {"mode": "token"}, "token", "demo", True),
        ("rayproject/ray:2.55.0", "2.55.0", {"mode": "token", "secretName": "own"}, "token", "own", False),
        (
            "rayproject/ray:2.55.0",
            "2.55.0",
            {"mode": "token", "enableK8sTokenAuth": True},
            "token",
            None,
            False,
        ),
        ("rayproject/ray:2.61.0", "2.61.0", {"mode": "disabled"}, "disabled", None, False),
    ],
)
def test_modes(image, declared, options, mode, token_from, generated):
    head = {"template": template(container={"image": image})}
    decided = ClusterHarness(ray_cluster(head=head, rayVersion=declared, authOptions=options)).plan()
    for pod in created(decided):
        variables = env(pod["spec"]["containers"][0])
        assert variables.get("RAY_AUTH_MODE") == mode
        assert variables.get("RAY_AUTH_TOKEN", {}).get("secretKeyRef", {}).get("name") == token_from
    assert len(created(decided)) == 3
    assert bool(created(decided, "Secret")) == generated


def test_a_manifest_that_sets_up_auth_by_hand_is_left_to_it():
    own = template(container={"env": [{"name": "RAY_AUTH_MODE", "value": "disabled"}]})
    decided = ClusterHarness(ray_cluster(head={"template": own})).plan()
    assert created(decided, "Secret") == []
    assert "RAY_AUTH_TOKEN" not in env(created(decided)[0]["spec"]["containers"][0])


def test_what_the_user_brings_through_env_from_overrides_the_generated_token():
    own = {"secretRef": {"name": "own"}}
    decided = ClusterHarness(ray_cluster(head={"template": template(container={"envFrom": [own]})})).plan()
    head = created(decided)[0]["spec"]["containers"][0]
    assert head["envFrom"] == [{"secretRef": {"name": "demo"}}, own]
    assert not {"RAY_AUTH_TOKEN", "RAY_AUTH_MODE"} & set(env(head))
    assert "RAY_AUTH_TOKEN" in created(decided, "Secret")[0]["stringData"]


def test_the_token_is_32_bytes_that_follow_from_nothing_but_the_seed():
    harness = ClusterHarness()
    secrets = [created(plan(harness.observed(seed=seed), harness.settings), "Secret")[0] for seed in (1, 2)]
    first, second = (base64.b64decode(secret["stringData"]["auth_token"]) for secret in secrets)
    assert len(first) == 32
    assert first != second
