"""Installing the scheduler and the watchdog as services."""

import contextlib
import os
import shlex
from collections.abc import Sequence
from typing import get_args

from rotina.config import load_config
from rotina.ledger import runs, tasks
from rotina.model.errors import RefusedError
from rotina.model.instants import SECOND
from rotina.model.quantities import parse_duration
from rotina.oversight.records import Installation
from rotina.oversight.units import launcher
from rotina.oversight.units.installed import COMPANIONS, MANAGERS, manager_for, reachable_manager, start_companions
from rotina.oversight.units.manager import WATCHDOG_MINUTES, Manager, Role, Unit
from rotina.oversight.units.writing import write_link
from rotina.service import scheduler
from rotina.service.context import Context

_SECONDS_TO_CLEAN_UP = 30


def install(
    context: Context,
    *,
    web: bool = False,
    deadline: str | None = None,
    exchanges: Sequence[str] = (),
    manager_name: str | None = None,
    start: bool = True,
) -> Installation:
    """Write the units, in place of any earlier ones, and start them."""
    home, manager = context.home, manager_for(context.home, context.environment, manager_name)
    units = _units(context, web, deadline, exchanges)
    absence = manager.absence() if start else None
    is_starting = start and not absence
    for role in COMPANIONS if is_starting else ():
        manager.stop(role)
    launcher.write_launcher(home, context.environment)
    if not web:
        _remove(manager.files("web"))
    for unit in units:
        manager.write(unit)
    if absence:
        raise RefusedError(_without_manager(manager, absence, units))
    write_link(home.service_link, manager.files("scheduler")[0])
    notes = _start(context, manager) if is_starting else []
    files = [path for unit in units for path in manager.files(unit.role) if not os.path.islink(path)]
    return Installation(manager=manager.name, files=files, started=is_starting, notes=notes + _passed_on(context))


def uninstall(context: Context) -> list[str]:
    """Stop the units and remove them. Returns the files that were removed."""
    home, environment = context.home, context.environment
    if manager := reachable_manager(home, environment):
        stop(context)
        for role in COMPANIONS:
            manager.stop(role)
    managers = [kind(home, environment) for kind in MANAGERS.values()]
    removed = _remove([path for each in managers for role in get_args(Role) for path in each.files(role)])
    _remove([home.service_link, launcher.path_of(home)])
    if manager:
        manager.reload()
    return removed


def stop(context: Context, *, drain: bool = False) -> bool:
    """End the scheduler, and keep its manager from starting it again. The watchdog goes on."""
    was_running = scheduler.stop(context, drain=drain)
    if manager := reachable_manager(context.home, context.environment):
        manager.stop("scheduler")
    return was_running


def _units(context: Context, web: bool, deadline: str | None, exchanges: Sequence[str]) -> list[Unit]:
    if deadline:
        parse_duration(deadline)
    watching = [f"--deadline={deadline}"] if deadline else []
    commands: dict[Role, list[str]] = {
        "scheduler": ["serve"],
        "watchdog": ["watchdog", *watching, *(f"--exchange={context.resolve(folder)}" for folder in exchanges)],
    }
    if web:
        commands["web"] = ["web", "--no-open"]
    patience = parse_duration(load_config(context.home).shutdown_grace) // SECOND + _SECONDS_TO_CLEAN_UP
    script = launcher.path_of(context.home)
    return [Unit(role, ["/bin/sh", script, *command], patience) for role, command in commands.items()]


def _start(context: Context, manager: Manager) -> list[str]:
    notes = []
    manager.reload()
    if context.home.has_scheduler() and runs.started_here(context.db):
        start_companions(manager)
        notes.append(
            "The scheduler that is running has runs under way, so it was left alone. To hand over: "
            "`rotina service stop --drain`, then `rotina service start`."
        )
    else:
        stop(context)
        scheduler.start(context)
    if trouble := manager.after_logout():
        notes.append(" ".join(trouble))
    return notes


def _passed_on(context: Context) -> list[str]:
    sound = [task for task in tasks.living(context.db) if task.is_sound]
    names = sorted({name for task in sound for name in task.definition.options.pass_env})
    note = (
        f"A service lacks your shell's variables, and tasks --pass-env {', '.join(names)}. Check with `rotina doctor`."
    )
    return [note] if names else []


def _without_manager(manager: Manager, absence: str, units: Sequence[Unit]) -> str:
    serve, watch = (shlex.join(unit.argv).replace("%", r"\%") for unit in units[:2])
    return (
        f"There is no {manager.name} here to start the service ({absence}). Its files are in "
        f"{os.path.dirname(manager.files('scheduler')[0])}, but nothing reads them.\n"
        "Over SSH or sudo, run this again from a real login. On WSL2, set systemd=true under [boot] in /etc/wsl.conf. "
        "In a container, make `rotina serve` its command. Or add these lines with `crontab -e`:\n"
        f"  @reboot {serve}\n  */{WATCHDOG_MINUTES} * * * * {watch}"
    )


def _remove(paths: Sequence[str]) -> list[str]:
    removed = []
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
            removed.append(path)
    return removed
