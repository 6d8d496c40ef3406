import pytest

from tests.unit.health.pods import Passes


@pytest.fixture(autouse=True, params=[True, False], ids=["with-causes", "message-alone"])
def stored_form(request, monkeypatch):
    """Each diagnosis must be as steady under a CRD that drops `status.causes` as under ours."""
    monkeypatch.setattr(Passes, "keeps_causes", request.param)
