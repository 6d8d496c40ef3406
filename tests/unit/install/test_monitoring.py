import json
import re

import pytest
import yaml

from tests.support.operator import ROOT
from tests.support.tools import run
from trimtab.engine.metrics import Metrics

ALERTS = ROOT / "deploy/chart/monitoring/alerts.yaml"
RULES = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
DASHBOARD = json.loads(ALERTS.with_name("dashboard.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]

UNMET = 'trimtab_unmet_condition{kind="RayCluster", namespace="a", name="b", condition="Ready", reason="%s"}'
REQUESTS = 'trimtab_api_request_seconds_count{code="%s"}'
# For each alert, series that must set it off, and series that must not.
CASES = {
    "TrimtabHasNoLeader": ({"trimtab_leading": "0x30"}, {"trimtab_leading": "1x30"}),
    "TrimtabStandsBack": ({"trimtab_rivals": "1x30"}, {"trimtab_rivals": "0x30"}),
    "TrimtabIsBehind": ({"trimtab_queue_depth": "99x30"}, {"trimtab_queue_depth": "99x22 0 99x7"}),
    "TrimtabRequestsFail": ({REQUESTS % 0: "0+9x30"}, {REQUESTS % 0: "0+1x30", REQUESTS % 409: "0+9x30"}),
    "TrimtabHasABug": ({"trimtab_pass_errors_total": "0x25 1x5"}, {"trimtab_pass_errors_total": "1x30"}),
    "TrimtabWorkloadIsUnwell": ({UNMET % "CrashLoop": "1x30"}, {UNMET % "Suspended": "1x30"}),
    "TrimtabKeepsRepairing": ({"trimtab_repairs_total": "0+1x30"}, {"trimtab_repairs_total": "0+0.1x30"}),
}


def test_each_alert_fires_when_it_should_and_has_its_runbook(tmp_path):
    tests = [
        {
            "interval": "1m",
            "input_series": [{"series": name, "values": values} for name, values in series.items()],
            "promql_expr_test": [
                {
                    "expr": f'count(ALERTS{{alertname="{rule["alert"]}", alertstate="firing"}}) or vector(0)',
                    "eval_time": "30m",
                    "exp_samples": [{"labels": "{}", "value": firing}],
                }
            ],
        }
        for rule in RULES
        for firing, series in zip((1, 0), CASES[rule["alert"]], strict=True)
    ]
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump({"rule_files": [str(ALERTS)], "tests": tests}))
    assert "SUCCESS" in run("promtool", "test", "rules", tmp_path / "tests.yaml")
    runbook = (ROOT / "docs/tasks/monitor.md").read_text()
    assert [name for name in CASES if f"### {name}\n" not in runbook] == []


def test_every_query_parses_and_names_metrics_that_exist(tmp_path):
    rules = [
        {"record": f"query:{n}", "expr": re.sub(r"\$__\w+", "5m", each)} for n, each in enumerate(QUERIES)
    ]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"groups": [{"name": "queries", "rules": rules}]}))
    run("promtool", "check", "rules", ALERTS, tmp_path / "rules.yaml")
    used = re.findall(
        r"(trimtab_\w+?)(?:_total|_bucket|_count)?\b", " ".join(QUERIES + [each["expr"] for each in RULES])
    )
    assert set(used) <= {each.name for each in Metrics().registry.collect()} | {"trimtab_unmet_condition"}


def lua(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name} = {lua(item)}" for name, item in value.items()) + "}"
    return "{" + ", ".join(map(lua, value)) + "}" if isinstance(value, list) else json.dumps(value)


def conditions(generation=2, **reasons):
    said = {"Ready": ""} | reasons
    entries = [
        {"type": type, "status": str(not why), "reason": why, "observedGeneration": generation}
        for type, why in said.items()
    ]
    return {"conditions": entries}


@pytest.mark.parametrize(
    ("kind", "status", "health"),
    [
        ("RayCluster", {}, "Progressing"),
        ("RayCluster", conditions(), "Healthy"),
        ("RayCluster", conditions(generation=1), "Progressing"),
        ("RayCluster", conditions(Ready="PodsStarting"), "Progressing"),
        ("RayCluster", conditions(Ready="QuotaExceeded"), "Degraded"),
        ("RayCluster", conditions(Ready="Suspended"), "Suspended"),
        ("RayService", conditions(Ready="Initializing", UpToDate="CrashLoop"), "Degraded"),
        ("PipelineRollout", conditions(UpToDate="Assessing"), "Progressing"),
        ("MonoVertexRollout", conditions(UpToDate="SdkMismatch"), "Degraded"),
        ("RayJob", {}, "Progressing"),
        ("RayJob", {"jobDeploymentStatus": "Failed"}, "Degraded"),
    ],
)
def test_argo_cds_verdict(kind, status, health):
    scripts = yaml.safe_load((ROOT / "deploy/argocd-health.yaml").read_text())["data"]
    script = next(text for key, text in scripts.items() if key.endswith(f"_{kind}"))
    subject = lua({"metadata": {"generation": 2}, "status": status})
    program = f"obj = {subject}\nprint((function()\n{script}\nend)().status)"
    assert run("lua", "-", input=program).strip() == health
