"""The pytest hooks behind the `claim` marker, which `make test-claims` selects."""

import pytest

LISTED = "claim: "


def pytest_itemcollected(item):
    """Marks each claim test as slow, which keeps it out of `make test`."""
    if item.get_closest_marker("claim"):
        item.add_marker(pytest.mark.slow)


def pytest_report_collectionfinish(config, items):
    """Lists the rows of the README that the selected tests prove, under --collect-only."""
    rows = {row for item in items for mark in item.iter_markers("claim") for row in mark.args}
    return [LISTED + row for row in sorted(rows)] if config.option.collectonly else []


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    """Fails a claim test that is skipped or expected to fail, since it has then proved nothing."""
    report = yield
    if report.skipped and item.get_closest_marker("claim"):
        why = vars(report).pop("wasxfail", None)
        report.outcome = "failed"
        report.longrepr = f"A claim test must run and pass. {report.longrepr[-1] if why is None else why}"
    return report
