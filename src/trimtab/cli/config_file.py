"""KubeRay's configuration file. Most of its keys are other names for flags."""

import json
from pathlib import Path

import msgspec
import structlog
import typer

from trimtab.check import schema
from trimtab.model import InvalidSpec, Json
from trimtab.model.validation import convert, without_nulls
from trimtab.model.yamltext import read_mapping
from trimtab.ray.settings import PodDefaults

_PARTS_OF_PODS = {
    "headSidecarContainers": "List[V1Container]",
    "workerSidecarContainers": "List[V1Container]",
    "defaultContainerEnvs": "List[V1EnvVar]",
}

log = structlog.get_logger()


class ConfigFile(PodDefaults, frozen=True):
    api_version: str = ""
    kind: str = ""
    delete_ray_job_after_job_finishes: bool = False
    # From here on, each is named as `run` names its flag.
    metrics_addr: str | None = None
    health_probe_bind_address: str | None = msgspec.field(default=None, name="probeAddr")
    enable_leader_election: bool | None = None
    leader_election_namespace: str | None = None
    watch_namespace: str | None = None
    reconcile_concurrency: int | None = None
    qps: float | None = None
    burst: int | None = None
    batch_scheduler: str | None = None
    enable_batch_scheduler: bool | None = None
    enable_metrics: bool | None = None
    use_kubernetes_proxy: bool | None = None
    log_file_path: str | None = msgspec.field(default=None, name="logFile")
    log_file_encoder: str | None = None
    log_stdout_encoder: str | None = None

    @property
    def flags(self) -> Json:
        """The values that the file gives to flags of `run`, by the name of the parameter."""
        fields = (each for each in msgspec.structs.fields(self) if each.default is None)
        given = {each.name: getattr(self, each.name) for each in fields}
        # To KubeRay, "" and 0 mean the default. A negative qps means no limit, which is our default.
        given["qps"] = max(self.qps or 0, 0)
        return {name: value for name, value in given.items() if value or value is False}


def read(path: Path) -> ConfigFile:
    """Reads the file. An unknown key gets only a warning, since KubeRay ignores those."""
    file, written = _parse(path)
    known = ConfigFile.__struct_encode_fields__
    for key in sorted(written.keys() - set(known)):
        log.warning(f"this key of the config file has no effect{schema.suggestion(key, known)}", key=key)
    return file


def _parse(path: Path) -> tuple[ConfigFile, Json]:
    try:
        data = path.read_bytes()
        written = without_nulls(read_mapping(data.decode(json.detect_encoding(data))))
        # A mistake in one of these would otherwise keep every Ray pod from being made.
        for key, model in _PARTS_OF_PODS.items():
            found = schema.problems(written.get(key, []), {"model": model}, key)
            if problems := [each for each in found if not isinstance(each, schema.UnknownField)]:
                raise InvalidSpec(problems)
        return convert(written, ConfigFile, ""), written
    except (OSError, ValueError, InvalidSpec) as error:
        raise typer.BadParameter(f"{path}: {str(error).removeprefix('.')}", param_hint="--config") from None


def set_defaults(context: typer.Context, path: Path | None) -> Path | None:
    """Makes the file's values the flags' defaults, so that a flag that is given wins."""
    if path is not None:
        context.default_map = _parse(path)[0].flags
    return path
