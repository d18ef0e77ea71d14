"""Checking on Rotina itself: doctor and verify, and how notifications fare."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from rotina.config import load_config
from rotina.ledger import history, hosts, inbox, outbox, tasks
from rotina.ledger.tasks import StoredTask
from rotina.model.errors import InvalidError, RefusedError
from rotina.model.records import moment
from rotina.oversight.doctor.findings import from_error, problem, warning
from rotina.oversight.notify.targets import Audience, label
from rotina.oversight.records import Check, Layer, Sending, Trial
from rotina.service import scheduler
from rotina.service.context import Context

if TYPE_CHECKING:
    from rotina.oversight.doctor.rehearsal import Rehearsal


def doctor(context: Context, name: str | None = None) -> list[Check]:
    """For the machine, and for one task or all that are not completed. It starts programs, so it takes a moment."""
    from rotina.oversight.doctor import advice, machine
    from rotina.oversight.doctor.service import service

    home, db, now = context.home, context.db, context.now()
    chosen = [tasks.named(db, name)] if name else [task for task in tasks.living(db) if task.state != "completed"]
    task_id, status = chosen[0].id if name else None, scheduler.status(context)
    settings = machine.settings(home)
    checks = [
        machine.scheduler(home, status.scheduler, is_needed=not status.healthy),
        service(home, context.environment),
        machine.watchdog(home, db, now),
        machine.awake(db, task_id, now),
        settings,
        *([] if name else [machine.sandbox_program(context.environment)]),
        *(machine.notifications(home, db, context.environment, chosen) if settings.status == "ok" else []),
        *machine.worktree_pile(db, task_id, now),
    ]
    with _rehearsal(context) as rehearsal:
        for task in chosen:
            for check in (*_preparation(context, rehearsal, task), *(advice.about(db, task) if task.is_sound else ())):
                check.task = task.name
                checks.append(check)
    return checks


def verify(context: Context, name: str) -> list[Layer]:
    """The six layers, in order."""
    from rotina.oversight.verify import Verification

    task = tasks.named(context.db, name)
    verification = Verification(context.db, task, context.now())
    with _rehearsal(context) as rehearsal:
        preparation = _preparation(context, rehearsal, task)
    return verification.layers(preparation, is_ticking=scheduler.warning(context) is None)


def deliveries(context: Context, *, most: int = 20) -> list[Sending]:
    """The latest notifications and pings, newest first."""
    db, found = context.db, []
    for parcel in outbox.recent(db, most):
        item = inbox.get(db, parcel.item_id) if parcel.item_id else None
        is_pending = parcel.state == "pending"
        found.append(
            Sending(
                item=item.id if item else None,
                run=item.run if item else parcel.run_id,
                task=item.task if item else history.get(db, parcel.run_id or 0).task,
                signal=parcel.signal,
                target=label(parcel.target),
                state=parcel.state,
                attempts=parcel.attempts,
                created_at=moment(parcel.created_at),
                next_try=moment(parcel.next_try) if is_pending else None,
                ended_at=None if is_pending else moment(parcel.next_try),
                error=parcel.error,
            )
        )
    return found


def try_notifying(context: Context, name: str | None = None, urls: Sequence[str] = ()) -> list[Trial]:
    """Send a test message to `urls`, or else to where a task's news goes, or else to every target."""
    from rotina.oversight.notify.sending import Message, send_to_all

    sources = dict.fromkeys(urls, "--url") or _sources(context, name)
    if not sources:
        raise RefusedError(
            f'There is nowhere to send it: no address, and no desktop. Add `notify = ["URL"]` to '
            f"{context.home.config_file}, or give a task --notify URL."
        )
    message = Message("Rotina: test", "If you can read this, Rotina can reach you here.")
    failures = send_to_all(dict.fromkeys(sources, message), context.environment)
    errors = {target: failure.text for target, failure in failures.items() if failure}
    return [
        Trial(target=label(target), source=source, sent=target not in errors, error=errors.get(target))
        for target, source in sources.items()
    ]


def retry_deliveries(context: Context) -> int:
    """Try the notifications that have failed again now. Returns how many there were."""
    from rotina.oversight.notify.courier import Courier

    with context.db.write():
        count = outbox.retry_items(context.db, context.now())
    Courier(context.db, context.environment, context.now).deliver()
    return count


def check_addresses(notify: Sequence[str], ping: str | None) -> None:
    """Refuse, when a task is saved, an address to which nothing could ever be sent."""
    from rotina.oversight.notify.pings import check_ping
    from rotina.oversight.notify.sending import check_url

    for option, check, urls in (("--notify", check_url, notify), ("--ping", check_ping, [ping] if ping else [])):
        try:
            for url in urls:
                check(url)
        except InvalidError as error:
            raise InvalidError(f"{option}: {error}") from None


def _sources(context: Context, name: str | None) -> dict[str, str]:
    """Where each target was set."""
    audience = Audience(load_config(context.home), context.environment, context.db.host)
    sources = {url: f"config.toml, address {number}" for number, url in enumerate(audience.urls, 1)}
    if audience.desktop:
        sources[audience.desktop] = "this machine"
    for task in [tasks.named(context.db, name)] if name else tasks.living(context.db):
        for url in audience.of(task):
            sources.setdefault(url, f"task {task.name}")
    return sources


def _preparation(context: Context, rehearsal: "Rehearsal", task: StoredTask) -> list[Check]:
    db = context.db
    if not task.is_sound:
        return [problem("definition", "Its stored definition is damaged.", "Delete the task and add it again.")]
    this = hosts.this(db)
    if task.route == tasks.host_route(db.host) or (this and task.route in this.routes):
        return rehearsal.of(task)
    workers = [host.name for host in hosts.every(db) if host.is_ticking(context.now()) and task.route in host.routes]
    if not workers:
        return [from_error("worker", hosts.why_unserved(task.route))]
    fix = f"Run `rotina doctor {task.name}` there."
    return [warning("worker", f"It runs on {', '.join(workers)}, which cannot be tried from here.", fix)]


@contextlib.contextmanager
def _rehearsal(context: Context) -> Iterator["Rehearsal"]:
    from rotina.execution.context import Site
    from rotina.oversight.doctor.rehearsal import Rehearsal
    from rotina.processes.pool import KeeperPool

    with KeeperPool() as keepers:
        yield Rehearsal(Site(context.home, context.db, keepers, _schedulers_environment(context)))


def _schedulers_environment(context: Context) -> Mapping[str, str]:
    """What --pass-env draws on. Under a service it is not the shell's."""
    import psutil

    if pid := scheduler.status(context).pid:
        with contextlib.suppress(psutil.Error):
            return psutil.Process(pid).environ()
    return context.environment
