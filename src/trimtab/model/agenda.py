"""What a planner gathers on its way besides actions: questions to put, and when to look again."""

from dataclasses import dataclass, field

from trimtab.model.asks import Ask
from trimtab.model.observed import Observed
from trimtab.model.plan import earliest


@dataclass(kw_only=True)
class Agenda:
    observed: Observed
    asks: list[Ask] = field(default_factory=list)
    wake_at: float | None = None

    def is_due(self, moment: float) -> bool:
        """If not, the planner is run again then."""
        if self.observed.now < moment:
            self.wake_at = earliest(self.wake_at, moment)
        return self.observed.now >= moment
