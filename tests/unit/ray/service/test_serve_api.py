"""What is kept of Ray Serve's answers. The messages have the forms that Ray 2.61 gives them."""

import msgspec
import pytest

from trimtab.ray.dashboard.serve import MAX_IN_STATUS, gist, ongoing_requests, report

FRAME = '  File "/app/shop.py", line 7, in __init__\n    connect(password="hunter2")\n    ^^^^^^^\n'
TRACEBACK = f"Traceback (most recent call last):\n{FRAME}"
TASK = f"\x1b[36mray::build()\x1b[39m (pid=81, ip=10.0.0.2)\n{FRAME}"
MISSING = (
    "1 validation error for Schema\n"
    "applications.0.import_path\n"
    "  Field required [type=missing, input_value={'env': {'K': 'hunter2'}}, input_type=dict]\n"
    "    For further information visit https://errors.pydantic.dev/2.14/v/missing"
)
MISSING_IN_SHORT = "1 validation error for Schema applications.0.import_path Field required"
PIP = (
    f"Setup failed:\n{TRACEBACK}RuntimeEnvSetupError: No environment.\n{TRACEBACK}"
    "SubprocessCalledProcessError: pip failed.\nLast 50 lines of stdout:\n"
    "    Looking in indexes: https://me:hunter2@index\n    ERROR: No matching distribution found for torhc\n"
)


@pytest.mark.parametrize(
    ("message", "kept"),
    [
        ("", ""),
        ('File "model.bin" is\nmissing.', 'File "model.bin" is missing.'),
        (MISSING, MISSING_IN_SHORT),
        (f"{TRACEBACK}ValidationError: {MISSING}\n", f"ValidationError: {MISSING_IN_SHORT}"),
        (
            f"It failed:\n{TRACEBACK}RayTaskError: {TASK}RuntimeError: {TRACEBACK}ImportError: no shop\n",
            "It failed: ImportError: no shop",
        ),
        (
            f"It failed 3 times. Error:\n{TASK}KeyError: 'model'",
            "It failed 3 times. Error: KeyError: 'model'",
        ),
        (
            PIP,
            "Setup failed: SubprocessCalledProcessError: pip failed. Last 50 lines of stdout: "
            "ERROR: No matching distribution found for torhc",
        ),
        (f"Cut short:\n{TRACEBACK}", "Cut short:"),
    ],
)
def test_the_cause_is_kept_without_source_or_input(message, kept):
    assert gist(message) == kept


def test_a_long_message_keeps_both_ends():
    kept = gist(f"{TRACEBACK * 500}OSError: {'very ' * 2000}full")
    assert kept.startswith("OSError: very") and kept.endswith("very full") and len(kept) <= 600


def read(applications):
    return report(msgspec.json.encode({"applications": applications, "target_capacity": None, "proxies": {}}))


def test_a_failed_deployment_says_more_than_its_application():
    deployments = {
        "Slow": {"status": "UPDATING", "message": "It waits.", "replicas": []},
        "Bad": {"status": "DEPLOY_FAILED", "message": f"{TRACEBACK}KeyError: 1"},
    }
    found = read({"": {"status": "DEPLOY_FAILED", "message": "Some failed.", "deployments": deployments}})
    assert found.applications["default"].complaint == "KeyError: 1"
    entry = found.for_status()["default"].serve_deployment_statuses["Bad"]
    assert (entry.status, entry.message) == ("DEPLOY_FAILED", "KeyError: 1")


def test_status_is_bounded_and_the_judgement_is_not():
    found = read({f"app{n}": {"status": "RUNNING"} for n in range(150)})
    assert (len(found.for_status()), len(found.applications)) == (MAX_IN_STATUS, 150)


def test_requests_in_flight_are_those_at_proxies_and_at_replicas():
    metrics = b"""# TYPE ray_serve_num_ongoing_http_requests gauge
ray_serve_num_ongoing_http_requests{Component="core_worker",node_id="a"} 2.0
ray_serve_num_ongoing_grpc_requests{node_id="a"} 1.0
ray_serve_num_ongoing_requests_at_replicas{deployment="D"} 9.0
ray_serve_replica_processing_queries{deployment="D",replica="r"} 4.0
"""
    assert (ongoing_requests(metrics), ongoing_requests(b"")) == (7, 0)
