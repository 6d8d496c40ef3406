"""KubeRay's configuration file. Most of its keys are other names for flags."""

import json
from pathlib import Path

import msgspec
import typer

from trimtab.check.shape import suggestion
from trimtab.model.meta import Json
from trimtab.model.validation import InvalidSpec, convert, without_nulls
from trimtab.model.yamltext import read_mapping
from trimtab.ray.settings import PodDefaults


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
        fields = (each for each in msgspec.structs.fields(self) if each.default is None)
        return {each.name: value for each in fields if (value := getattr(self, each.name)) is not None}


def read(path: Path) -> ConfigFile:
    try:
        data = path.read_bytes()
        written = without_nulls(read_mapping(data.decode(json.detect_encoding(data))))
        known = ConfigFile.__struct_encode_fields__
        for key in written.keys() - set(known):
            raise ValueError(f"{key!r} is not a known key{suggestion(key, known)}")
        return convert(written, ConfigFile, "")
    except (OSError, ValueError, InvalidSpec) as error:
        raise typer.BadParameter(f"{path}: {str(error).removeprefix('.')}", param_hint="--config") from None


def set_defaults(context: typer.Context, path: Path | None) -> Path | None:
    if path is not None:
        context.default_map = read(path).flags
    return path
