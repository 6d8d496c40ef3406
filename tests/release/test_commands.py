"""Commands, arguments, flags and the keys of the config file."""

import json
import subprocess
import sys
from enum import Enum
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

import typer.main

from tests.release.golden import assert_kept, each_release, members, recorded
from trimtab.cli.main import app

SIDECARS = [{"name": "logs", "image": "busybox"}]
CONFIG_FILE = {
    "apiVersion": "config.ray.io/v1alpha1",
    "kind": "Configuration",
    "metricsAddr": "127.0.0.1:1",
    "probeAddr": "127.0.0.1:2",
    "enableLeaderElection": False,
    "leaderElectionNamespace": "home",
    "watchNamespace": "a,b",
    "reconcileConcurrency": 3,
    "qps": 4.5,
    "burst": 6,
    "batchScheduler": "yunikorn",
    "enableBatchScheduler": True,
    "enableMetrics": True,
    "useKubernetesProxy": True,
    "logFile": "operator.log",
    "logFileEncoder": "console",
    "logStdoutEncoder": "json",
    "deleteRayJobAfterJobFinishes": True,
    "headSidecarContainers": SIDECARS,
    "workerSidecarContainers": SIDECARS,
    "defaultContainerEnvs": [{"name": "A", "value": "b"}],
    "defaultPodLabels": {"a": "b"},
    "defaultPodAnnotations": {"a": "b"},
}


def describe_commands():
    return dict(_commands(typer.main.get_command(app), "trimtab"))


def describe_config_file():
    """For each key, the flags that it sets."""
    defaults = _flags_set_by({})
    found = {key: _flags_set_by({key: value}) for key, value in CONFIG_FILE.items()}
    return {
        key: {flag: value for flag, value in flags.items() if value != defaults[flag]}
        for key, flags in found.items()
    }


def _commands(command, name):
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    options = [each for each in command.params if each not in arguments]
    flags = {flag: _parameter(each) for each in options for flag in each.opts}
    flags |= {flag: {"turns off": each.opts[0]} for each in options for flag in each.secondary_opts}
    yield (
        name,
        {
            "arguments": {str(index): _parameter(each) for index, each in enumerate(arguments)},
            "flags": flags,
            "required": sum(each.required for each in command.params),
        },
    )
    for word, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, f"{name} {word}")


def _parameter(parameter):
    descriptor, variables = parameter.type_descriptor, parameter.envvar or ()
    facts = {
        "values": parameter.nargs,
        "repeatable": parameter.multiple,
        "default": _plain(parameter.default),
    }
    if parameter.param_type_name == "option":
        facts["same as"] = members(parameter.opts)
    type = next(iter(get_args(descriptor.annotation)), descriptor.annotation)
    if parse := descriptor.parameter_info.parser:
        facts["reads 1m30s as"] = parse("1m30s")
    elif issubclass(type, Enum):
        facts["choices"] = members(each.value for each in type)
    else:
        facts |= {"type": type.__name__, "min": parameter.min, "max": parameter.max}
    return facts | {"variables": members([variables] if isinstance(variables, str) else variables)}


def _plain(value):
    value = value.value if isinstance(value, Enum) else str(value) if isinstance(value, Path) else value
    return "trimtab:VERSION" if value == f"trimtab:{version('trimtab')}" else value


def _flags_set_by(content):
    command = typer.main.get_command(app).commands["run"]
    with TemporaryDirectory() as folder:
        (path := Path(folder, "config.yaml")).write_text(json.dumps(content))
        values = command.make_context("run", ["--config", str(path)]).params
    return {each.opts[0]: _plain(values[each.name]) for each in command.params if "--config" not in each.opts}


@each_release
def test_every_command_argument_and_flag_is_kept(release):
    assert_kept(recorded(release, "commands"), describe_commands())


@each_release
def test_each_key_of_the_config_file_sets_the_same_flag(release):
    assert_kept(recorded(release, "config-file"), describe_config_file())


@each_release
def test_run_knows_every_key_of_the_config_file_and_takes_flags_as_go_programs_do(release, tmp_path):
    content = {key: CONFIG_FILE[key] for key in recorded(release, "config-file")}
    (tmp_path / "config.yaml").write_text(json.dumps(content | {"noSuchKey": 1}))
    flags = recorded(release, "commands")["trimtab run"]["flags"]
    switches = [f"{each['turns off'][1:]}=false" for each in flags.values() if "turns off" in each]
    command = [sys.executable, "-m", "trimtab", "run", "-config=config.yaml", "-kubeconfig=absent", *switches]

    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    assert ended.returncode == 1, f"only the missing kubeconfig should stop it: {ended.stderr}"
    log = [json.loads(line) for line in ended.stderr.splitlines() if line.startswith("{")]
    assert [line["key"] for line in log if "key" in line] == ["noSuchKey"]
