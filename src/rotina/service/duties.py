"""What the scheduler's process does besides keeping the schedule."""

from rotina.ledger.database import Database
from rotina.oversight.notify.duty import Notifying
from rotina.scheduler.boot import MachineStart
from rotina.scheduler.duties import DutyMaker
from rotina.scheduler.exchange_watch import ExchangeWatch
from rotina.scheduler.file_watch import FileWatch
from rotina.scheduler.tidying import WorktreeTidying


def duties_for(db: Database) -> list[DutyMaker]:
    return [WorktreeTidying, ExchangeWatch, FileWatch, MachineStart, Notifying]  # last, since the others post items
