import pytest

from tests.support.sandboxes import running_sandbox


@pytest.fixture(scope="package")
def sandbox(tmp_path_factory):
    """Three real kubelets, with Kubernetes' stock timings."""
    with running_sandbox(tmp_path_factory.mktemp("real")) as box:
        yield box
