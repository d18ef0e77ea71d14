"""What the scheduler hands over when a run may start."""

from msgspec import Struct

from rotina.ledger.runs import ActiveRun
from rotina.ledger.tasks import StoredTask


class Job(Struct, frozen=True):
    run: ActiveRun
    task: StoredTask
    event_ids: list[int] = []

    @property
    def mark(self) -> str:
        """Tells this run's processes from all others on the machine, whichever home they belong to."""
        return f"{self.run.owner}-{self.run.id}"
