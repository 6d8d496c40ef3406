"""What the operator's flags choose for Numaflow's kinds. The rest is in ConfigMaps: see `config`."""

from collections.abc import Sequence
from dataclasses import dataclass

from trimtab.model.meta import Resource
from trimtab.numaflow.api.others import MANAGED, Content


@dataclass(frozen=True, slots=True)
class Settings:
    home: str = "trimtab-system"
    """The namespace of the operator's ConfigMaps."""
    tenant_definitions: bool = False
    """Take controller definitions from a rollout's own namespace too. That lends its users our rights."""
    extra_kinds: Sequence[Resource[Content]] = ()

    @property
    def kinds(self) -> Sequence[Resource[Content]]:
        """What a rider or a controller definition can be, if the configuration permits it."""
        return tuple(dict.fromkeys((*MANAGED, *self.extra_kinds)))
