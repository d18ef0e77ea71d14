"""Uses the last moment before a due time, so that its runs wait for nothing that could have been ready."""

import contextlib
from collections.abc import Sequence

from rotina.execution.context import Site
from rotina.execution.folders import ensure_folder
from rotina.ledger import tasks
from rotina.model.errors import LedgerError

LEAD_SECONDS = 0.4  # also keeps the last nap short, and so exact

_MOST_TASKS = 5000
_MARGIN_SECONDS = 0.01


def warm_up(site: Site, routes: Sequence[str], due_at: int, free_slots: int) -> None:
    """Start keepers, and make the state folders of tasks that have never run."""
    with contextlib.suppress(LedgerError, OSError):  # the run itself will meet it, and report it
        payers = tasks.payers_due(site.db, routes, due_at, _MOST_TASKS)
        site.keepers.warm(min(len(payers), free_slots))
        for payer in payers:
            if site.db.seconds_until(due_at) < _MARGIN_SECONDS:
                break
            ensure_folder(site.home.task_state(payer))
