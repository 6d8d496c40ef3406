"""Flag values in the forms that Go programs accept, since manifests written for KubeRay use them."""

import re
from collections.abc import Sequence

import typer

from trimtab.engine.endpoints import Address
from trimtab.model import DNS_1123_LABEL, parse_duration

BOOLEAN_FLAGS = (
    *("--enable-leader-election", "--enable-batch-scheduler", "--force-delete-lost-pods", "--dry-run"),
    *("--enable-metrics", "--use-kubernetes-proxy", "--forced-cluster-upgrade", "--zap-devel"),
    *("--unique-replica-indices", "--tenant-controller-definitions", "--drain-on-cordon"),
)

_TRUTHS = dict.fromkeys(("1", "t", "true"), True) | dict.fromkeys(("0", "f", "false"), False)
_SINGLE_DASH = re.compile(r"-[a-z][-a-z]+(=.*)?", re.DOTALL)


def normalise(arguments: Sequence[str]) -> list[str]:
    """Rewrites `-flag` as `--flag`, and a boolean's `--flag=false` as `--no-flag`."""
    normalised = []
    for argument in arguments:
        argument = "-" + argument if _SINGLE_DASH.fullmatch(argument) else argument
        flag, _, value = argument.partition("=")
        if flag in BOOLEAN_FLAGS and value.lower() in _TRUTHS:
            argument = flag if _TRUTHS[value.lower()] else f"--no-{flag[2:]}"
        normalised.append(argument)
    return normalised


def address(text: str, flag: str) -> Address | None:
    if text in ("0", ""):
        return None
    host, colon, port = text.rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 2**16):
        raise typer.BadParameter(f"{text!r} is not HOST:PORT, :PORT, or 0 for none", param_hint=flag)
    return Address(host.strip("[]"), int(port))


def duration(text: str) -> float:
    try:
        return parse_duration(str(text))
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def namespaces(text: str, flag: str) -> list[str]:
    found = list(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))
    for name in found:
        if not DNS_1123_LABEL.fullmatch(name):
            raise typer.BadParameter(f"{name!r} is not a namespace's name", param_hint=flag)
    return found


def feature_gates(text: str, flag: str) -> dict[str, bool]:
    gates = {}
    for entry in filter(None, map(str.strip, text.split(","))):
        name, _, value = (part.strip() for part in entry.partition("="))
        if not name or value.lower() not in _TRUTHS:
            raise typer.BadParameter(f"{entry!r} is not NAME=true or NAME=false", param_hint=flag)
        gates[name] = _TRUTHS[value.lower()]
    return gates
