"""The families of kinds. Each has its own CRDs, Lease and rights, so nobody pays for one that is off."""

from enum import StrEnum
from importlib.resources import files

import yaml

from trimtab.model.meta import Json


class Family(StrEnum):
    """Ray or Numaflow."""

    RAY = "ray"
    NUMAFLOW = "numaflow"

    @property
    def lease(self) -> str:
        """That of the operator which it replaces, so that the two exclude each other during a switch."""
        return "ray-operator-leader" if self is Family.RAY else "numaplane-controller-lock"

    @property
    def rules(self) -> list[Json]:
        rules: list[Json] = yaml.safe_load((files(__package__) / "rights" / f"{self}.yaml").read_text())
        return rules
