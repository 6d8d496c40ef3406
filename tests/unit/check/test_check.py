import json
import re

import pytest
import yaml
from typer.testing import CliRunner

from tests.support.operator import ROOT
from trimtab.check.reading import MAX_BYTES, read
from trimtab.cli.main import app

EXAMPLES = sorted((ROOT / "examples").glob("*.yaml"))
CLUSTER = """\
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: demo}
spec:
  headGroupSpec:
    rayStartParams: {num-cpus: "1"}
    template:
      spec:
        containers:
          - name: head
            image: rayproject/ray:2.61.0
  workerGroupSpecs:
    - groupName: small
      replicas: 2
      template:
        spec:
          containers:
            - {name: worker, image: rayproject/ray:2.61.0}
"""
SAVINGS = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "empty documents": lambda text: f"---\n# nothing\n---\n{text}\n---\n...\n".encode(),
    "other kinds": lambda text: f"{{apiVersion: v1, kind: Service, spec: 1}}\n---\n{text}".encode(),
    "JSON List": lambda text: json.dumps(
        {"kind": "List", "items": list(yaml.safe_load_all(text)), "note": "🙂"}, indent="\t"
    ).encode(),
    "JSON array": lambda text: json.dumps(list(yaml.safe_load_all(text))).encode(),
    "sorted": lambda text: yaml.safe_dump_all(yaml.safe_load_all(text)).encode(),
}


def check(data, *flags):
    return CliRunner().invoke(app, ["check", "-", *flags], input=data, catch_exceptions=False)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_gives_the_same_however_it_is_saved(example):
    text = example.read_text()
    original = check(text, "--render", "--strict")
    assert original.exit_code == 0, original.output
    made = list(yaml.load_all(original.stdout, yaml.CSafeLoader))
    assert made
    for name, save in SAVINGS.items():
        again = check(save(text), "--render")
        assert (list(yaml.load_all(again.stdout, yaml.CSafeLoader)), again.stderr) == (
            made,
            original.stderr,
        ), name


@pytest.mark.parametrize(
    ("old", "new", "finding"),
    [
        (
            "replicas",
            "replcas",
            "14: error: spec.workerGroupSpecs[0].replcas: is not a known field; did you mean replicas?",
        ),
        (
            "  image:",
            "  imgae:",
            "11: error: spec.headGroupSpec.template.spec.containers[0].imgae: is not a known field; did you",
        ),
        (
            "name: worker",
            "name: worker, zzz: 1",
            "18: warning: spec.workerGroupSpecs[0].template.spec.containers[0].zzz",
        ),
        (
            "replicas: 2",
            "replicas: two",
            "14: error: spec.workerGroupSpecs[0].replicas: must be a whole number",
        ),
        (
            "replicas: 2",
            "replicas: 2\n      replicas: 3",
            "15: error: spec.workerGroupSpecs[0].replicas: is given twice",
        ),
        (
            "replicas: 2",
            "minReplicas: 3\n      maxReplicas: 1",
            "15: error: spec.workerGroupSpecs[0].maxReplicas: 1 is less than",
        ),
        ("groupName: small", "labels: {}", "13: error: spec.workerGroupSpecs[0].groupName: is required"),
        ("name: demo", "name: 1demo", "3: error: metadata.name: must start with a letter"),
        (
            "RayCluster",
            "Raycluster",
            "2: error: kind: ray.io has no kind 'Raycluster'; did you mean RayCluster?",
        ),
        ("name: demo", "name: [demo]", "3: error: metadata.name: must be text"),
        ("name: demo", "generateName: A_", "3: error: metadata.generateName: must be up to 253"),
        ("name: demo", "name: demo, namespace: My Team", "3: error: metadata.namespace: 'My Team' is not"),
        ("name: demo", "name: demo, labels: {a: b c}", "3: error: metadata.labels.a: 'b c' is not"),
        (
            "name: worker, ",
            "",
            "18: error: spec.workerGroupSpecs[0].template.spec.containers[0].name: is req",
        ),
        (
            "\n        containers:",
            "\n        nodeSelector: {spot: true}\n        containers:",
            "9: error: spec.headGroupSpec.template.spec.nodeSelector.spot: must be text; put it in quotes",
        ),
        (
            "\n        containers:",
            "\n        hostAliases: [null]\n        containers:",
            "9: error: spec.headGroupSpec.template.spec.hostAliases[0]: must be a mapping",
        ),
        (
            "\n        containers:",
            "\n        priority: 1e30\n        containers:",
            "9: error: spec.headGroupSpec.template.spec.priority: does not fit",
        ),
        ("ray.io/v1", "ray.io/v2", "1: error: apiVersion: must be ray.io/v1"),
        ("    rayStart", "\trayStart", " error: line 6, column 1"),
        (
            '"1"',
            "1",
            "6: warning: spec.headGroupSpec.rayStartParams.num-cpus: "
            'the API server takes only text here; write "1"',
        ),
        (
            "2.61.0}",
            "latest}",
            "18: warning: spec.workerGroupSpecs[0].template.spec.containers[0].image: the tag of",
        ),
        (
            "2.61.0}",
            "2.55.0}",
            "18: warning: spec.workerGroupSpecs[0].template.spec.containers[0].image: has Ray 2.55",
        ),
        (
            "- {name: worker",
            "- {name: logs, image: 'logs:1.2.3'}\n            - {name: worker",
            "18: warning: spec.workerGroupSpecs[0].template.spec.containers[0]: Ray is",
        ),
    ],
)
def test_a_finding_names_its_line_and_field(old, new, finding):
    result = check(CLUSTER.replace(old, new))
    assert f"-:{finding}" in result.stdout
    assert result.exit_code == ("error" in finding)
    assert check(CLUSTER.replace(old, new), "--strict").exit_code == 1


def test_anchors_and_merges_are_followed():
    anchored = CLUSTER.replace("    template:\n      spec:", "    template: &pod\n      spec:", 1)
    text = (
        anchored.partition("      template:\n        spec")[0] + "      template: {<<: *pod, metadata: {}}\n"
    )
    assert check(text, "--render").stdout.count("kind: Pod\n") == 3


def test_no_rendered_secret_could_be_taken_for_a_token():
    (secret,) = (
        each for each in yaml.safe_load_all(check(CLUSTER, "--render").stdout) if each["kind"] == "Secret"
    )
    assert set((secret.get("data") or secret["stringData"]).values()) == {"(generated)"}


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"#" * (MAX_BYTES + 1), "larger than 8 MiB"),
        (b"[" * 500, "nested more than 48 deep"),
        (
            b"a0: &a0 [x]\n"
            + b"".join(b"a%d: &a%d [%s]\n" % (n + 1, n + 1, b"*a%d," % n * 9) for n in range(12)),
            "more than 500000 values",
        ),
        (b"a: 1\nb: caf\xe9\n", "line 2: is not UTF-8"),
        (b"just some words", "is not a Kubernetes object"),
    ],
    ids=range(5),
)
def test_what_cannot_be_read_is_refused(data, complaint):
    result = check(data)
    assert (result.exit_code, complaint in result.stdout) == (1, True)


def test_a_files_text_cannot_steer_the_terminal():
    assert not re.search("[\x00-\x09\x0b-\x1f]", check(CLUSTER.replace("replicas", '"\\e[2J\\r"')).stdout)


def test_numbers_count_as_kubectl_sends_them():
    text = CLUSTER.replace("replicas: 2", "replicas: 2.0")
    text = text.replace("name: worker", "name: worker, resources: {limits: {cpu: 0.5, memory: 1e9}}")
    assert check(text, "--render", "--strict").stdout.count("kind: Pod\n") == 3


@pytest.mark.parametrize(
    ("items", "summary"),
    [
        ("items: null", "Checked: 0. Errors: 0."),
        ("items: [{metadata: {name: a}, spec: {}}]", "Checked: 1. Errors: 1."),
        (
            "<<: {items: [{metadata: {name: a}, spec: {}}, {kind: Pod, apiVersion: v1}]}",
            "Checked: 1. Errors: 1.",
        ),
    ],
)
def test_the_items_of_a_typed_list_are_checked(items, summary):
    assert summary in check(f"apiVersion: ray.io/v1\nkind: RayClusterList\n{items}").stderr


def test_json_keeps_its_escapes():
    body = {"a": "\\🙂", "b": "\\ud83d\\ude42"}
    assert read(json.dumps(body).encode())[0].body == body


def test_an_empty_file_does_not_pass_unremarked():
    result = check("", "--strict")
    assert (result.exit_code, result.stdout) == (1, "-: warning: has no objects\n")
