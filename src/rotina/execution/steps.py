"""A run from start to end. Each optional step is imported when a task first needs it."""

import sys
from typing import TYPE_CHECKING

from msgspec.structs import replace

from rotina.ceiling import load_ceiling
from rotina.execution import shell
from rotina.execution.context import Execution
from rotina.execution.environment import build_environment
from rotina.execution.folders import enter_folder, leave_folders
from rotina.model.errors import LedgerError, RotinaError, RunError
from rotina.model.outcome import Outcome
from rotina.model.quantities import spell_duration
from rotina.model.text import shorten, storable
from rotina.processes.control import HaltedError

if TYPE_CHECKING:
    from rotina.execution.verdict import Verdict

_LONGEST_SUMMARY = 20_000
_MOST_PROBLEMS = 20


def execute(execution: Execution) -> Outcome:
    """Never raises: whatever goes wrong is the run's outcome."""
    try:
        _prepare(execution)
        if _gates_are_open(execution):
            _set_up(execution)
            verdict = _act(execution)
            _deliver(execution, verdict)
    except Exception as error:
        _end_by(execution, error)
    return _clean_up(execution)


def bury(execution: Execution) -> Outcome:
    """End a run whose scheduler died under it, once its processes are known to be gone."""
    execution.outcome.end(
        "interrupted",
        "crash",
        "The scheduler died while this run was under way. What it did is unknown, and it is not repeated.",
    )
    execution.has_scratch = True
    return _clean_up(execution)


def _prepare(execution: Execution) -> None:
    if (timeout := execution.definition.timeout) is not None:
        execution.control.allow(timeout / 1000)
    execution.permissions = load_ceiling(execution.home).permissions(execution.options)
    build_environment(execution)
    enter_folder(execution)
    if execution.options.on:
        from rotina.execution.events import hand_over_events

        hand_over_events(execution)


def _gates_are_open(execution: Execution) -> bool:
    options = execution.options
    if not (options.if_ or options.if_changed or options.if_new):
        return True
    from rotina.execution.gates import pass_gates

    return pass_gates(execution)


def _set_up(execution: Execution) -> None:
    if execution.definition.in_worktree:
        from rotina.execution import worktree

        worktree.enter(execution)
    else:
        shell.run_setup(execution)


def _act(execution: Execution) -> "Verdict | None":
    """The action and its --check. For a handoff, that is once for each request."""
    options, outcome, verdict = execution.options, execution.outcome, None
    if options.consume or options.collect:
        from rotina.execution.handoffs import perform

        perform(execution)
        return None
    if options.command:
        status, said = shell.stream(execution, options.command, leave_children=options.leave_children)
        outcome.exit_code = status
        if status:
            raise shell.failure("exit", "The command", status, said)
        outcome.verdict, outcome.summary = "finding" if said else "nothing", said
        shell.flag_denials(execution, said)
    else:
        from rotina.execution.prompt import run_prompt

        verdict = run_prompt(execution)
    shell.run_check(execution)
    return verdict


def _deliver(execution: Execution, verdict: "Verdict | None") -> None:
    if execution.options.publish:
        from rotina.execution import worktree

        worktree.publish(execution)
    if verdict:
        from rotina.execution.prompt import grant_wishes

        grant_wishes(execution, verdict)


def _clean_up(execution: Execution) -> Outcome:
    outcome = execution.outcome
    try:
        leave_folders(execution)
        if execution.definition.in_worktree:
            from rotina.execution import worktree

            worktree.leave(execution)
    except Exception as error:
        outcome.problems.append(f"Cleaning up after the run failed: {_explained(error)}")

    def fit(text: str) -> str:
        return shorten(storable(execution.recorder.secrets.mask(text)), _LONGEST_SUMMARY)

    problems = list(dict.fromkeys(outcome.problems))
    if len(problems) > _MOST_PROBLEMS:
        problems[_MOST_PROBLEMS:] = [f"And {len(problems) - _MOST_PROBLEMS} more."]
    outcome.summary = outcome.summary and fit(outcome.summary)
    outcome.next_step = outcome.next_step and fit(outcome.next_step)
    outcome.problems = [fit(problem) for problem in problems]
    outcome.notices = [fit(notice) for notice in outcome.notices]
    # A copy, so that whatever still refers to the execution does not keep its output in memory.
    return replace(outcome, output=execution.recorder.take_unstored())


def _end_by(execution: Execution, error: Exception) -> None:
    outcome = execution.outcome
    match error:
        case HaltedError(cause="timeout"):
            limit = spell_duration(execution.definition.timeout or 0)
            outcome.end("failed", "timeout", f"The run was ended at its --timeout of {limit}.")
        case HaltedError(cause="stopped"):
            outcome.end("stopped", None, "A person stopped it.")
        case HaltedError():
            summary = "The scheduler was shut down under this run. What it did is unknown, and it is not repeated."
            outcome.end("interrupted", "shutdown", summary)
        case RunError():
            outcome.end("failed", error.reason, str(error))
            outcome.resets_at = error.resets_at
        case LedgerError():
            outcome.end("failed", "ledger", str(error))
        case RotinaError() | OSError():
            outcome.end("failed", "setup", _explained(error))
        case _:
            outcome.end("failed", "internal", _explained(error))


def _explained(error: Exception) -> str:
    if isinstance(error, RotinaError | HaltedError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error}."
    sys.excepthook(type(error), error, error.__traceback__)
    return f"A fault in Rotina itself ({error!r}). The scheduler's log has the details."
