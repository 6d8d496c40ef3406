"""Operator-wide choices that shape what the Ray planners decide."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Settings:
    cluster_domain: str = "cluster.local"
    node_loss_grace: float = 15
    """Nodes that fail together are marked up to 10 s apart, and a mass silence must show before we act."""
    force_delete_lost_pods: bool = False
    batch_scheduler: str = ""
