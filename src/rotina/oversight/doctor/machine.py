"""What all of a home's tasks depend on."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence

from rotina import sandbox
from rotina.ceiling import load_ceiling
from rotina.config import load_config
from rotina.home import Home
from rotina.ledger import history, outbox, tasks, watches, worktrees
from rotina.ledger.database import Database
from rotina.model.errors import InvalidError, RotinaError
from rotina.model.instants import DAY, MINUTE, SECOND, spoken, to_instant
from rotina.model.quantities import counted, spell_duration
from rotina.model.records import SchedulerState
from rotina.oversight.doctor.findings import from_error, ok, problem, warning
from rotina.oversight.notify.sending import check_url
from rotina.oversight.notify.targets import Audience, label
from rotina.oversight.records import Check
from rotina.oversight.units.manager import WATCHDOG_MINUTES

_LATEST = 200
_MANY_WORKTREES = 10
_OLD_WORKTREE = 14 * DAY
_INSTALL = "`rotina service install`."


def scheduler(home: Home, state: SchedulerState, *, is_needed: bool) -> Check:
    if state == "running":
        return ok("scheduler", "The scheduler is ticking.")
    if state == "stalled":
        fix = f"See {home.scheduler_log}, then `rotina service stop` and `rotina service start`."
        return problem("scheduler", "The scheduler is there but stuck, so nothing is running.", fix)
    if is_needed:
        return problem("scheduler", "There is no scheduler, so nothing is running.", "`rotina service start`.")
    return ok("scheduler", "There is no scheduler, and no active task that needs one.")


def watchdog(home: Home, db: Database, now: int) -> Check:
    if looked_at := watches.recent_look(db, now):
        return ok("watchdog", f"A watchdog last looked on {spoken(looked_at)}.")
    fix = _INSTALL
    if os.path.exists(home.service_link):
        if abs(now - os.lstat(home.service_link).st_mtime * SECOND) < WATCHDOG_MINUTES * MINUTE:
            return ok(
                "watchdog", f"It has just been installed. Once started, it looks every {WATCHDOG_MINUTES} minutes."
            )
        fix = f"Its timer is installed, so see {home.path('watchdog.log')} for an error, and run {_INSTALL}"
    return warning("watchdog", "No watchdog has looked for a day, so a dead scheduler would go unnoticed.", fix)


def awake(db: Database, task_id: int | None, now: int) -> Check:
    latest = history.recent(db, task_id=task_id, problems=True, most=_LATEST)
    missed = [run for run in latest if run.state == "missed" and now - to_instant(run.queued_at) < 7 * DAY]
    slept = _slept()
    sleep = f" This machine has slept for {spell_duration(slept)} since it started." if slept > MINUTE else ""
    if not missed:
        return ok("awake", f"No occurrence was missed in the last week.{sleep}")
    count, names = sum(run.occurrences for run in missed), list(dict.fromkeys(run.task for run in missed))
    return warning(
        "awake",
        f"The machine was off or asleep, or had no scheduler, for {counted(count, 'occurrence')} in the last week "
        f"({', '.join(names[:5])}).{sleep}",
        f"`rotina edit {names[0]} --catch-up` runs the latest on waking. Or keep the machine awake at those times.",
    )


def _slept() -> int:
    """One clock goes on during a suspend, and the other stands still."""
    going = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
    return round((time.clock_gettime(going) - time.monotonic()) * SECOND)


def settings(home: Home) -> Check:
    try:
        load_config(home)
        load_ceiling(home)
    except RotinaError as error:
        return problem("settings", str(error), "Mend that file.")
    return ok("settings", "config.toml and requirements.toml can be read, where they exist.")


def sandbox_program(environment: Mapping[str, str]) -> Check:
    try:
        return ok("sandbox", f"{sandbox.require(environment)} can make a sandbox.")
    except RotinaError as error:
        found = from_error("sandbox", error)
        found.status = "warning"  # it is a problem only for a task that needs one
        return found


def notifications(
    home: Home, db: Database, environment: Mapping[str, str], chosen: Sequence[tasks.StoredTask]
) -> Iterator[Check]:
    audience = Audience(load_config(home), environment, db.host)
    sound = [task for task in chosen if task.is_sound]
    targets = dict.fromkeys(target for task in (None, *sound) for target in audience.of(task))
    pinged = {task.definition.options.ping for task in sound}
    latest = {parcel.target: parcel for parcel in reversed(outbox.recent(db, _LATEST)) if parcel.attempts}
    troubles = []
    for target in filter(None, (*targets, *pinged)):
        try:
            if target in targets and target != audience.desktop:
                check_url(target)
        except InvalidError as error:
            troubles.append(from_error("notifications", error))
            continue
        if (parcel := latest.get(target)) and parcel.error:
            fix = "Check the address and its receiver. See `rotina notify status` and `rotina notify test`."
            troubles.append(warning("notifications", f"The last try at {label(target)} failed: {parcel.error}", fix))
    yield from troubles
    if not targets:
        fix = f'Add `notify = ["URL"]` to {home.config_file}, and try it with `rotina notify test`.'
        yield warning("notifications", "News reaches only `rotina inbox`: there is no address and no desktop.", fix)
    elif not troubles:
        yield ok("notifications", f"News goes to {counted(len(targets), 'target')}.")


def worktree_pile(db: Database, task_id: int | None, now: int) -> Iterator[Check]:
    left = [each for each in worktrees.on_disk(db) if each.state == "changed" and task_id in (None, each.task_id)]
    gone = [each for each in left if not os.path.isdir(each.worktree.top)]
    for stored in gone:
        fix = f"`rotina keep {stored.run_id}` keeps what its branch has, and `rotina discard {stored.run_id}` drops it."
        yield warning("worktrees", f"The worktree of run {stored.run_id}, {stored.worktree.top}, has gone.", fix)
    age = now - min((each.created_at for each in left), default=now)
    waiting = f"{counted(len(left), 'changed worktree')} waiting for you"
    if len(left) >= _MANY_WORKTREES or age >= _OLD_WORKTREE:
        size = sum(each.worktree.size() for each in left) / 1e6
        fix = "See `rotina worktrees`, then `rotina keep RUN` or `rotina discard RUN` for each."
        yield warning("worktrees", f"{waiting}, {size:,.1f} MB in all, the oldest for {spell_duration(age)}.", fix)
    elif not gone:
        yield ok("worktrees", f"{waiting}.")
