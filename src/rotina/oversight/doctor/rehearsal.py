"""Takes a task through a run's own first steps, and stops short of its action."""

import contextlib
import os
import shutil
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping

from msgspec.structs import replace

from rotina import sandbox
from rotina.agents.registry import driver_for, is_installed
from rotina.ceiling import load_ceiling
from rotina.config import load_config
from rotina.execution.budgets import check_limits_hold
from rotina.execution.confinement import confine
from rotina.execution.context import Execution, Site
from rotina.execution.environment import build_environment
from rotina.execution.exchanges import folder_of, open_exchange
from rotina.execution.folders import enter_folder, leave_folders
from rotina.execution.job import Job
from rotina.handoff.exchange import explained
from rotina.handoff.queue import survey
from rotina.ledger import holds
from rotina.ledger.runs import ActiveRun
from rotina.ledger.tasks import StoredTask
from rotina.model.errors import RotinaError
from rotina.model.instants import spoken
from rotina.oversight.doctor.findings import from_error, ok, problem, warning
from rotina.oversight.records import Check
from rotina.processes.control import HaltedError
from rotina.worktrees.repository import Repository

_PATIENCE_SECONDS = 60
_PROBE = """
import os, socket, sys, tempfile
folder, outside, state, port = sys.argv[1:]
for attempt in (
    lambda: tempfile.TemporaryFile(dir=folder).close(),
    lambda: tempfile.TemporaryFile(dir=outside).close(),
    lambda: open(state).close(),
    lambda: socket.create_connection(("127.0.0.1", int(port)), 5).close(),
):
    try:
        attempt()
        print("allowed")
    except OSError:
        print("blocked")
"""


class Rehearsal:
    """Tasks that are alike share one look at the login, and one try of the sandbox."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._logins: dict[object, str | None] = {}
        self._sandboxes: dict[object, Check] = {}

    def of(self, task: StoredTask) -> list[Check]:
        with self._execution(task) as execution:
            checks = []
            for name, step in (("permissions", _permit), ("environment", _environment), ("project", _project)):
                checks.append(_tried(name, step, execution))
                if checks[-1].status == "problem":
                    return checks
            options = execution.options
            further = [
                ("worktree", _worktree, execution.definition.in_worktree),
                ("exchange", _exchange, options.consume or options.collect),
                ("sandbox", self._sandbox, execution.permissions.sandbox != "danger-full-access"),
                ("agent", self._agent, options.prompt),
            ]
            checks += [_tried(name, step, execution) for name, step, applies in further if applies]
            if options.thread and task.thread and checks[-1].status == "ok":
                checks.append(_tried("conversation", lambda each: _conversation(each, task), execution))
            return checks

    @contextlib.contextmanager
    def _execution(self, task: StoredTask) -> Iterator[Execution]:
        # No run has this id, and a heartbeat's own folder is left alone: a run may be at work in it.
        owner = f"doctor{os.urandom(4).hex()}"
        run = ActiveRun(
            -threading.get_native_id(),
            task.id,
            task.definition_id,
            "manual",
            "running",
            None,
            0,
            None,
            owner,
            None,
            None,
        )
        execution = Execution(self._site, Job(run, replace(task, folder=None)))
        execution.control.allow(_PATIENCE_SECONDS)
        try:
            yield execution
        finally:
            leave_folders(execution)
            with contextlib.suppress(OSError):
                os.rmdir(self._site.home.run_folder(run.id))

    def _sandbox(self, execution: Execution) -> Check:
        options = execution.options
        shared = execution.permissions, options.project, options.agent, execution.environment["PATH"]
        if shared not in self._sandboxes:
            self._sandboxes[shared] = _try_sandbox(execution)
        return replace(self._sandboxes[shared])

    def _agent(self, execution: Execution) -> Check:
        name, config, environment = execution.options.agent or "", load_config(execution.home), execution.environment
        driver = driver_for(name, config)
        if not is_installed(name, config, environment):
            fix = f"Install it, or save this shell's PATH with `rotina edit {execution.task.name} --refresh-env`."
            return problem("agent", f"{name} is not on the task's PATH ({environment['PATH']}).", fix)
        check_limits_hold(execution.options, execution.permissions, config)
        shared = name, *sorted(pair for pair in environment.items() if not pair[0].startswith("ROTINA_"))
        if shared not in self._logins:
            self._logins[shared] = driver.login_problem(environment, execution.supervisor)
        if trouble := self._logins[shared]:
            return from_error("agent", trouble)
        if hold := holds.here(execution.db).get(name):
            first = f"Log in to {name} again" if hold.reason == "login" else "Wait for the limit to reset"
            fix = f"{first}; `rotina run {execution.task.name}` tries at once."
            return problem("agent", f"{name} is held ({hold.reason}) until {spoken(hold.next_try)}.", fix)
        if name in ("claude", "codex") and name not in config.agents:
            return ok("agent", f"{name} is installed and has a login. Only a run shows whether that has expired.")
        return ok("agent", f"{name} is installed. Only a run shows whether it is logged in.")


def _tried(name: str, step: Callable[[Execution], Check], execution: Execution) -> Check:
    try:
        return step(execution)
    except RotinaError as error:
        return from_error(name, execution.recorder.secrets.mask(str(error)))
    except OSError as error:
        return from_error(name, f"{error.filename or 'The system refused'}: {error.strerror}.")
    except HaltedError:
        return problem(name, f"It gave no answer within {_PATIENCE_SECONDS} seconds.", "Try it by hand to see why.")


def _permit(execution: Execution) -> Check:
    execution.permissions = load_ceiling(execution.home).permissions(execution.options)
    return ok("permissions", f"No ceiling forbids its sandbox mode, {execution.permissions.sandbox}.")


def _environment(execution: Execution) -> Check:
    build_environment(execution)
    return ok("environment", "Its environment can be built.")


def _project(execution: Execution) -> Check:
    enter_folder(execution)
    return ok("project", f"{execution.folder} is there." if execution.options.project else "It needs no project.")


def _worktree(execution: Execution) -> Check:
    repository = Repository(execution.supervisor, execution.environment, execution.folder)
    if base := execution.options.base:
        return ok("worktree", f"{repository.top} is a git repository. {base} is fetched only by a run.")
    return ok(
        "worktree", f"A worktree of {repository.top} can start from {repository.find_base(None, '').commit[:12]}."
    )


def _exchange(execution: Execution) -> Check:
    exchange = open_exchange(execution.db, folder_of(execution.task))
    with explained(exchange):
        return ok("exchange", f"The queue in {exchange} can be read, with {len(survey(exchange).open):,} open.")


def _try_sandbox(execution: Execution) -> Check:
    """Really tries to get out, towards a folder, a file and a port that are made for the purpose."""
    confinement = confine(execution)
    if execution.options.agent == "claude" and _lacks_socat(execution.environment):
        return problem("sandbox", "Claude Code's sandbox needs socat.", "Install it, as with `sudo apt install socat`.")
    with (
        tempfile.TemporaryDirectory(prefix="rotina-doctor-") as outside,
        tempfile.NamedTemporaryFile(prefix="doctor-", dir=execution.home.state) as state,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        should_work = {
            "writing in its folder": confinement.access_to(confinement.folder) == "write",
            "writing elsewhere": confinement.access_to(outside) == "write",
            "reading Rotina's state": False,
            "the network": confinement.network,
        }
        targets = confinement.folder, outside, state.name, str(listener.getsockname()[1])
        argv = [os.path.realpath(sys.executable), "-I", "-S", "-c", _PROBE, *targets]
        wrapped = sandbox.wrap(argv, confinement, execution.environment)
        tried = execution.supervisor.run(wrapped.argv, execution.folder, wrapped.environment)
    if tried.status:
        text = f"{wrapped.enforced_by} could not run a program: {tried.errors.strip()}"
        return problem("sandbox", text, "Mend what it names, or give the task --sandbox danger-full-access.")
    worked = dict(zip(should_work, (word == "allowed" for word in tried.output.split()), strict=True))
    if leaks := [what for what in worked if worked[what] and not should_work[what]]:
        fix = f"Pause the task, and update {wrapped.enforced_by}."
        return problem("sandbox", f"{wrapped.enforced_by} did not block {', '.join(leaks)}.", fix)
    if lacks := [what for what in worked if should_work[what] and not worked[what]]:
        fix = f"Check the permissions of {confinement.folder}, and any firewall."
        return warning("sandbox", f"The task should be allowed {', '.join(lacks)}, and that failed.", fix)
    blocked, allowed = (", ".join(what for what in worked if worked[what] is wanted) for wanted in (False, True))
    return ok("sandbox", f"{wrapped.enforced_by} blocked {blocked}{f'; it allowed {allowed}' if allowed else ''}.")


def _lacks_socat(environment: Mapping[str, str]) -> bool:
    return sys.platform == "linux" and not shutil.which("socat", path=environment["PATH"])


def _conversation(execution: Execution, task: StoredTask) -> Check:
    name, config = execution.options.agent or "", load_config(execution.home)
    if name in config.agents or name == "gemini":
        return ok("conversation", f"Only a wake-up shows whether {name} still has conversation {task.thread}.")
    if driver_for(name, config).find_conversation(task.thread or "", execution.environment, execution.supervisor):
        return ok("conversation", f"{name} still has conversation {task.thread}.")
    fix = f"Give it another with `rotina edit {task.name} --thread ID`, or `--thread new`."
    return problem("conversation", f"Conversation {task.thread}, which this heartbeat wakes, has gone.", fix)
