"""The operator's flags, and what it says when it cannot start."""

import subprocess

import pytest
import typer
from typer.testing import CliRunner

from tests.support.operator import TRIMTAB
from trimtab.cli import goflags
from trimtab.cli.main import app


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("--enable-leader-election=false", "--no-enable-leader-election"),
        ("-enable-leader-election=0", "--no-enable-leader-election"),
        ("--enable-leader-election=True", "--enable-leader-election"),
        ("-watch-namespace=false", "--watch-namespace=false"),
        ("-1", "-1"),
    ],
)
def test_flags_as_go_spells_them(given, expected):
    assert goflags.normalise([given]) == [expected]


@pytest.mark.parametrize(
    ("text", "expected"),
    [(":8080", ("", 8080)), ("[::1]:1", ("::1", 1)), ("localhost:2", ("localhost", 2)), ("0", None)],
)
def test_addresses(text, expected):
    assert goflags.address(text, "--flag") == expected


@pytest.mark.parametrize(("text", "seconds"), [("15", 15), ("1m30s", 90), ("500ms", 0.5), ("0", 0)])
def test_durations(text, seconds):
    assert goflags.duration(text) == seconds


@pytest.mark.parametrize("text", ["", "soon", "-5s", "nan", "inf", "5 minutes", "9" * 400 + "h"])
def test_what_is_no_duration(text):
    with pytest.raises(typer.BadParameter):
        goflags.duration(text)


def run(tmp_path, *flags):
    kubeconfig = f"--kubeconfig={tmp_path / 'kubeconfig'}"
    done = subprocess.run([*TRIMTAB, "run", kubeconfig, *flags], capture_output=True, text=True, timeout=60)
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    return done.stderr


@pytest.mark.parametrize(
    ("flag", "named"),
    [
        ("--metrics-addr=8080", "--metrics-addr"),
        ("--watch-namespace=a,../b", "../b"),
        ("--feature-gates=RayCronJob", "RayCronJob"),
        ("--leader-election-renew-deadline=20s", "--leader-election-*"),
        ("--batch-scheduler=slurm", "slurm"),
        ("--feature-gates=KubernetesWAS=true", "KubernetesWAS"),
        ("--qps=5", "no kubeconfig at"),
    ],
)
def test_a_bad_flag_is_named(tmp_path, flag, named):
    assert named in run(tmp_path, flag)


def test_a_failing_exec_plugin_is_an_error_and_not_an_anonymous_session(tmp_path):
    (tmp_path / "kubeconfig").write_text("""
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}]
users: [{name: u, user: {exec: {apiVersion: client.authentication.k8s.io/v1, command: "false"}}}]
""")
    assert "the exec plugin 'false' gave no credentials" in run(tmp_path)


@pytest.mark.parametrize("flag", ["--failover", "--log-level"])
def test_a_bad_choice_is_refused_in_plain_words(flag):
    result = CliRunner().invoke(app, ["run", f"{flag}=Fast"])
    assert f"Invalid value for '{flag}': 'Fast' is not one of" in result.output
