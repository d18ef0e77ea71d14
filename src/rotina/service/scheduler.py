"""Whether a scheduler is there, and starting and ending one."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence

from rotina.config import load_config
from rotina.ledger import holds, hosts, inbox, runs, tasks
from rotina.model.errors import InvalidError, RefusedError
from rotina.model.instants import SECOND
from rotina.model.quantities import parse_duration
from rotina.model.records import Hold, SchedulerState, Status, Worker, moment
from rotina.service.context import Context

_SECONDS_TO_START = 20
_SECONDS_TO_WAKE = 1
_MOST_BEHIND = 5 * SECOND
_LONGEST_LOG = 5 * 1024 * 1024


def polling(seconds: float | None = None) -> Iterator[None]:
    """Yields at once, and then ever less often, until `seconds` have passed."""
    began = time.monotonic()
    while True:
        yield
        waited = time.monotonic() - began
        if seconds is not None and waited > seconds:
            return
        time.sleep(min(0.002 + waited / 20, 0.1))


def _comes_true(condition: Callable[[], object], seconds: float | None) -> bool:
    return any(condition() for _ in polling(seconds))


def serve(context: Context, labels: Sequence[str] | None = None) -> None:
    """In a team, with no `labels` it has those that this home's worker last had."""
    from rotina.scheduler import server
    from rotina.service.duties import duties_for

    duties = duties_for(context.db)
    if context.db.is_shared:
        from rotina.service import team

        labels = team.last_labels(context) if labels is None else labels
        duties = [*team.duties(labels), *duties]
    server.serve(context.home, context.db, labels or (), duties)


def state(context: Context) -> SchedulerState:
    """Of this home's scheduler."""

    def is_ticking() -> bool:
        host, now = hosts.this(context.db), context.now()
        is_behind = now - (tasks.earliest_due(context.db) or now) > _MOST_BEHIND
        return host is not None and host.is_ticking(now) and not is_behind

    if not context.home.has_scheduler():
        return "stopped"
    if is_ticking():
        return "running"
    context.home.ring()  # it may only just have started, or woken with the machine
    return "running" if _comes_true(is_ticking, _SECONDS_TO_WAKE) else "stalled"


def warning(context: Context) -> str | None:
    """What to say beside any listing when there is work and nothing to do it."""
    found = state(context)
    if found == "running" or not _has_work(context):
        return None
    if found == "stalled":
        return f"The scheduler is stuck, so nothing is running. See {context.home.scheduler_log} and `rotina doctor`."
    return "No scheduler is running, so nothing is running. Start one with `rotina service start`."


def _has_work(context: Context) -> bool:
    """In a team, only what no other machine can take is this one's to worry about."""
    db = context.db
    if not db.is_shared:
        return bool(tasks.count_active(db) or runs.active_states(db))
    is_alone = not any(host.is_ticking(context.now()) for host in hosts.every(db))
    return bool(tasks.count_active(db) if is_alone else tasks.count_active(db, tasks.host_route(db.host)))


def status(context: Context) -> Status:
    db, found = context.db, state(context)
    active, now, this = list(runs.active_states(db).values()), context.now(), hosts.this(db)
    return Status(
        scheduler=found,
        healthy=found == "running" or not _has_work(context),
        pid=None if found == "stopped" else _pid(context),
        ticked_at=moment(this.ticked_at) if this else None,
        home=context.home.state,
        service_installed=os.path.exists(context.home.service_link),
        active_tasks=tasks.count_active(db),
        queued=active.count("queued"),
        running=active.count("running"),
        waiting=active.count("waiting"),
        inbox=inbox.count_open(db),
        next_run=moment(tasks.earliest_due(db)),
        holds=[Hold(hold.agent, hold.reason, moment(hold.next_try)) for hold in holds.here(db).values()],
        workers=[
            Worker(
                host=host.name,
                state="running" if host.is_ticking(now) else "stopped" if host.stopped else "stalled",
                labels=host.labels.split(),
                pid=host.pid,
                ticked_at=moment(host.ticked_at),
            )
            for host in (hosts.every(db) if db.is_shared else [])
        ],
    )


def may_autostart(context: Context) -> bool:
    return context.environment.get("ROTINA_AUTOSTART", "1").strip().lower() not in ("0", "false", "no", "off")


def ensure(context: Context) -> str | None:
    """Start a scheduler if there is work for one and that is allowed. Returns what to tell the user."""
    if context.home.has_scheduler() or not may_autostart(context) or not _has_work(context):
        return warning(context)
    return f"Started a scheduler in the background (process {start(context)}). `rotina service stop` ends it."


def start(context: Context) -> int:
    """Start a scheduler unless there is one, and wait until it listens. Returns its process id."""
    from rotina.oversight.units.installed import start_installed

    home = context.home
    if not home.has_scheduler():
        load_config(home)  # what would stop it is better said here than in its log
        with contextlib.suppress(OSError):
            if os.path.getsize(home.scheduler_log) > _LONGEST_LOG:
                os.replace(home.scheduler_log, f"{home.scheduler_log}.old")
        if not start_installed(home, context.environment):
            _start_in_background(context)
        if not _comes_true(home.has_scheduler, _SECONDS_TO_START):
            raise RefusedError(f"The scheduler did not start. See {home.scheduler_log}, or run `rotina serve`.")
    return _pid(context) or 0


def _start_in_background(context: Context) -> None:
    import subprocess

    # A scheduler that carried a run's variables would be taken for part of that run.
    environment = {name: value for name, value in context.environment.items() if not name.startswith("ROTINA_RUN")}
    if context.home.is_relocated:
        environment["ROTINA_HOME"] = context.home.state
    with open(context.home.scheduler_log, "ab") as log:
        # The shell leaves at once, so that a long-lived caller is not left with a child to collect.
        subprocess.run(
            ["/bin/sh", "-c", '"$@" &', "sh", sys.executable, "-P", "-m", "rotina", "serve"],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            env=environment,
            start_new_session=True,
            check=True,
        )


def stop(context: Context, *, drain: bool = False) -> bool:
    """End the scheduler and wait until it has gone. False if there was none."""
    import signal

    home = context.home
    if not home.has_scheduler() or not (pid := _pid(context)):
        return False
    patience = 15.0
    with contextlib.suppress(InvalidError):
        patience += parse_duration(load_config(home).shutdown_grace) / 1000
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGUSR1 if drain else signal.SIGTERM)
        if not _comes_true(lambda: not home.has_scheduler() or _pid(context) != pid, None if drain else patience):
            os.kill(pid, signal.SIGKILL)  # it is stuck; its keepers end its runs
            _comes_true(lambda: not home.has_scheduler(), _SECONDS_TO_START)
    return True


def _pid(context: Context) -> int | None:
    with contextlib.suppress(OSError, ValueError), open(context.home.scheduler_lock) as lock:
        return int(lock.read())
    return None
