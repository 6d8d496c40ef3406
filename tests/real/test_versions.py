"""Each supported age of Ray, with each way of authenticating."""

import pytest

from tests.support.manifests import group, ray_cluster, template
from tests.support.programs import pods_that_run_tasks

pytestmark = pytest.mark.slow

STATUS_WITHOUT_A_TOKEN = """
import urllib.error, urllib.request
try:
    print(urllib.request.urlopen("http://127.0.0.1:8265/api/jobs/").status)
except urllib.error.HTTPError as error:
    print(error.code)
"""


@pytest.mark.parametrize(
    ("ray", "mode", "code"),
    [
        ("2.46.0", None, "200"),
        ("2.55.0", None, "200"),
        ("2.55.0", "token", "401"),
        ("2.61.0", "disabled", "200"),
    ],
)
def test_it_runs_tasks_and_wants_a_token_only_when_it_should(kube, operator, ray, mode, code):
    kube.create(
        ray_cluster(ray=ray, groups=[group(replicas=1, ray=ray)], authOptions=mode and {"mode": mode})
    )
    kube.wait_ready(seconds=240)
    assert kube.run_python("import ray; print(ray.__version__)") == ray
    assert pods_that_run_tasks(kube) == set(kube.pods())
    assert kube.run_python(STATUS_WITHOUT_A_TOKEN) == code


def test_new_ray_in_an_image_of_unknown_version_finds_its_token(sandbox, kube, operator):
    sandbox.retag("corp.test/app:v7", to="rayproject/ray:2.61.0")
    own = template(container={"image": "corp.test/app:v7"})
    kube.create(ray_cluster(head={"template": own}, groups=[group(replicas=1, template=own)], rayVersion=""))
    kube.wait_ready()
    assert pods_that_run_tasks(kube) == set(kube.pods())
    assert kube.run_python(STATUS_WITHOUT_A_TOKEN) == "401"
