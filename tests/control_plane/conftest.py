import pytest

from tests.support.sandboxes import running_sandbox


@pytest.fixture(scope="package")
def sandbox(tmp_path_factory):
    """A real etcd, API server and controller manager, with simulated nodes."""
    with running_sandbox(tmp_path_factory.mktemp("control-plane"), simulated_nodes=5) as box:
        yield box
