"""The families of kinds. Each has its own CRDs, Lease and rights, so one that is off costs nothing."""

from enum import StrEnum
from importlib.resources import files

import yaml

from trimtab.model import Json


class Family(StrEnum):
    """Ray or Numaflow."""

    RAY = "ray"
    NUMAFLOW = "numaflow"

    @property
    def lease(self) -> str:
        """The Lease's name. It is upstream's, so that the two operators exclude each other in a switch."""
        return "ray-operator-leader" if self is Family.RAY else "numaplane-controller-lock"

    @property
    def rules(self) -> list[Json]:
        rules: list[Json] = yaml.safe_load((files(__package__) / "rights" / f"{self}.yaml").read_text())
        return rules
