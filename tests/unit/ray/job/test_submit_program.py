"""The program in the submitter's container, against a stand-in for Ray's client."""

import ast
import json
import sys
import time
from types import SimpleNamespace

import pytest

from trimtab.ray.job.programs import submit
from trimtab.ray.job.submitter import PROGRAM

JOB = {"entrypoint": "echo '$A' é", "submission_id": "id"}
DOWN = ConnectionError("refused")


class Client:
    """Each script is played in order, and its last step for ever. An exception in one is raised."""

    def __init__(self, statuses, session="mine", submissions=(None,), streams=((),)):
        self._statuses, self._submissions, self._streams = list(statuses), list(submissions), list(streams)
        self._session, self.submitted = session, []

    def _do_request(self, method, path, timeout):
        body = {"session_name": self._session} if path == "/api/version" else {"status": play(self._statuses)}
        code = 404 if body.get("status") == "" else 200
        return SimpleNamespace(status_code=code, raise_for_status=lambda: None, json=lambda: body)

    def submit_job(self, **job):
        self.submitted.append(job)
        play(self._submissions)

    async def tail_job_logs(self, job_id):
        for chunk in play(self._streams):
            yield play([chunk])


def play(script):
    step = script.pop(0) if len(script) > 1 else script[0]
    if isinstance(step, Exception):
        raise step
    return step


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Gives the exit code and the termination message. Sleeping takes no time."""
    slept, last_words = [], tmp_path / "termination-log"
    clock = SimpleNamespace(sleep=slept.append, monotonic=lambda: time.monotonic() + sum(slept))
    monkeypatch.setattr(submit, "time", clock)
    monkeypatch.setattr(submit, "TERMINATION_LOG", last_words)
    monkeypatch.setattr(submit.signal, "signal", lambda *_: None)
    variables = {"TRIMTAB_SESSION": "mine", "RAY_DASHBOARD_ADDRESS": "head:8265"}
    monkeypatch.setattr(submit, "os", SimpleNamespace(environ=variables))

    def run(client, job=JOB):
        variables["TRIMTAB_JOB"] = json.dumps(job)
        module = SimpleNamespace(JobSubmissionClient=lambda _: client)
        monkeypatch.setitem(sys.modules, "ray.job_submission", module)
        return submit.main(), last_words.read_text() if last_words.exists() else ""

    return run


@pytest.mark.parametrize(
    ("client", "submissions", "complaint"),
    [
        pytest.param(Client(["", "RUNNING", "SUCCEEDED"]), 1, "", id="plain"),
        pytest.param(Client(["", "FAILED"]), 1, "", id="the job's failure is not ours"),
        pytest.param(Client([DOWN, DOWN, "", DOWN, "STOPPED"]), 1, "", id="outages"),
        pytest.param(Client(["RUNNING", "SUCCEEDED"]), 0, "", id="a second pod"),
        pytest.param(Client(["", "SUCCEEDED"], submissions=[DOWN]), 1, "", id="the reply is lost"),
        pytest.param(
            Client(["", "", "SUCCEEDED"], submissions=[DOWN, None]), 2, "", id="the request is lost"
        ),
        pytest.param(
            Client(["", "SUCCEEDED"], submissions=[RuntimeError("status code 400: exists")]),
            1,
            "",
            id="a race",
        ),
        pytest.param(Client([""], session="another"), 0, "not submitted again", id="another session"),
        pytest.param(Client(["", "RUNNING", ""]), 1, "not submitted again", id="forgotten"),
        pytest.param(Client(["", ""]), 1, "not submitted again", id="forgotten at once"),
        pytest.param(
            Client([""], submissions=[RuntimeError("status code 400: Traceback\nValueError: bad pip\n.")]),
            1,
            "Ray refused the job: ValueError: bad pip",
            id="refused",
        ),
        pytest.param(Client([""], submissions=[ValueError()]), 1, "job: ValueError", id="refused in silence"),
        pytest.param(Client([""], submissions=[PermissionError("/code")]), 1, "read: /code", id="unreadable"),
        pytest.param(Client([OSError("401 Client Error")]), 0, "keeps failing: 401", id="never let in"),
    ],
)
def test_the_job_is_submitted_at_most_once(run, client, submissions, complaint):
    code, message = run(client)
    assert client.submitted == [JOB] * submissions
    assert code == (submit.FINAL if complaint else 0)
    assert complaint in message


def test_an_empty_entrypoint_is_no_success(run):
    assert run(Client([""]), JOB | {"entrypoint": " "}) == (submit.FINAL, "spec.entrypoint is empty.")


@pytest.mark.parametrize("statuses", [["RUNNING"] * 3 + ["FAILED"], ["FAILED"]], ids=["running", "ended"])
def test_a_broken_stream_neither_repeats_nor_loses_a_line(run, capsys, statuses):
    streams = [["one\n", "tw", DOWN], ["on", DOWN], ["one\ntwo\nth", "ree é\n"]]
    assert run(Client(statuses, streams=streams)) == (0, "")
    assert capsys.readouterr().out == "one\ntwo\nthree é\n"


def test_a_stream_that_ray_closes_short_of_the_end_is_read_once_more(run, capsys):
    assert run(Client(["RUNNING", "FAILED"], streams=[["one\n"], ["one\ntwo\n"]])) == (0, "")
    assert capsys.readouterr().out == "one\ntwo\n"


def test_a_stream_that_never_works_fails_nothing(run):
    assert run(Client(["RUNNING", "SUCCEEDED"], streams=[[DOWN]])) == (0, "")


def test_a_sidecar_waits_for_its_session(monkeypatch, tmp_path):
    annotations = tmp_path / "annotations"
    annotations.write_text('other="x"')
    permit = SimpleNamespace(sleep=lambda _: annotations.write_text('other="x"\ntrimtab/session="a=b"'))
    monkeypatch.setattr(submit, "time", permit)
    monkeypatch.setattr(submit, "os", SimpleNamespace(environ={"TRIMTAB_SESSION_FILE": str(annotations)}))
    assert submit.permitted_session() == "a=b"


def test_it_is_written_for_the_oldest_python_in_rays_images():
    assert ast.parse(PROGRAM, feature_version=(3, 8)).body
