"""Several machines on one ledger: being a worker, releasing a lost run, and moving a ledger in."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from rotina.home import Home
from rotina.ledger import absences, history, hosts, inbox, membership, tasks
from rotina.ledger.database import Database
from rotina.ledger.tasks import StoredTask
from rotina.model.errors import InvalidError, RefusedError
from rotina.model.instants import SECOND
from rotina.model.options import read_values
from rotina.model.outcome import Outcome
from rotina.model.records import Run, run_number
from rotina.service.context import Context

if TYPE_CHECKING:
    from rotina.scheduler.duties import Duty, DutyMaker

WARNING = "Whoever can write to the team's database can run any command on this machine, as this user."

_NEEDS_URL = "Set ROTINA_DATABASE_URL=postgresql://USER:PASSWORD@HOST/DATABASE."


class Moved(Struct):
    ledger: str
    host: str
    rows: dict[str, int]  # by table
    old_ledger: str


def open_worker(home: Home, labels: Sequence[str], environment: Mapping[str, str] = os.environ) -> Context:
    for label in labels:
        try:
            read_values({"runs_on": label or " "})
        except InvalidError:
            raise InvalidError(f"--label: '{label}' is not one word. Give --label once for each.") from None
    if not (environment.get("ROTINA_DATABASE_URL") or os.path.lexists(home.team_file)):
        raise InvalidError(f"A worker needs a shared ledger. {_NEEDS_URL} On one machine, use `rotina serve`.")
    return Context.open(home, environment)


def last_labels(context: Context) -> Sequence[str]:
    return membership.recall(context.home).labels if os.path.lexists(context.home.team_file) else ()


def duties(labels: Sequence[str]) -> list["DutyMaker"]:
    from rotina.ledger.postgres import PostgresDatabase
    from rotina.scheduler.server import log
    from rotina.team.courier import Courier
    from rotina.team.lookout import Lookout

    def join(home: Home, db: Database) -> "Duty":
        assert isinstance(db, PostgresDatabase)
        courier = Courier(home, db, labels)
        membership.remember(home, membership.Membership(db.url, labels))
        log(f"This is the worker {db.host}, with {'the labels ' + ', '.join(labels) if labels else 'no label'}.")
        log(WARNING)
        return courier

    return [join, Lookout]


def absences_of(context: Context, stored: Sequence[StoredTask]) -> list[str | None]:
    """For each task, why it cannot go on for want of another machine, if so."""
    from rotina.team.lookout import why_stranded

    db, now = context.db, context.now()
    silent = {host.name: host for host in hosts.every(db) if not host.is_ticking(now) and host.name != db.host}
    served = {*hosts.served(db, now), tasks.host_route(db.host)}  # this machine's scheduler is told of elsewhere
    underway = {run.task_id: run for run in absences.underway(db)}

    def absence(task: StoredTask) -> str | None:
        run = underway.get(task.id)
        if run and run.host in silent:
            return why_stranded(run.id, silent[run.host])
        is_needed = run.host is None if run else task.is_live
        return hosts.why_unserved(task.route) if is_needed and task.route not in served else None

    return [absence(task) for task in stored]


def release(context: Context, run: int | str) -> Run:
    """End a silent machine's run in the ledger, on a person's word that its processes are gone."""
    from rotina.scheduler.settlement import settle

    if context.by_agent or context.calling_run:
        raise RefusedError("Only a person releases a run, and not from inside a run.")
    db = context.db
    with context.write() as now:
        found = history.get(db, run_number(run))
        if not found.is_active:
            raise RefusedError(f"Run {found.id} has already ended ({found.state}), and holds nothing.")
        if found.host is None:
            raise RefusedError(f"Run {found.id} has not started. `rotina stop {found.task}` takes it off the queue.")
        if found.host == db.host:
            raise RefusedError(
                f"Run {found.id} is on this machine, which can check. `rotina stop {found.task}` ends it, "
                "and `rotina service start` settles it if its scheduler has died."
            )
        if tasks.host_route(found.host) in hosts.served(db, now):
            raise RefusedError(
                f"Run {found.id} is on {found.host}, which was heard from in the last "
                f"{hosts.SILENT_AFTER // SECOND} seconds. `rotina stop {found.task}` ends it."
            )
        summary = (
            f"Released by {context.user} while {found.host} was silent. What it did is unknown, and it is not repeated."
        )
        settle(db, Outcome(run_id=found.id, state="interrupted", reason="released", summary=summary), now)
        for caution in absences.open_cautions(db):
            if caution.run_id == found.id:
                inbox.archive(db, caution.item_id, now)
    return history.get(db, found.id)


def move(home: Home, environment: Mapping[str, str] = os.environ) -> Moved:
    """Move this home's own ledger, whole, into the empty shared one."""
    if not os.path.lexists(home.ledger):
        raise RefusedError(f"There is no ledger to move at {home.ledger}.")
    if not (url := environment.get("ROTINA_DATABASE_URL")):
        raise InvalidError(f"There is no shared ledger to move into. {_NEEDS_URL}")
    from rotina.ledger.postgres import open_or_create
    from rotina.ledger.schema import migrate
    from rotina.team.moving import move_in

    with contextlib.closing(open_or_create(home, url)) as target:
        migrate(target, home)
        rows, old_ledger = move_in(home, target)
        return Moved(target.address.name, target.host, rows, old_ledger)
