"""Takes one turn with the task's agent, within the run's sandbox, approvals and budgets."""

import contextlib
import tempfile
from collections.abc import Mapping
from typing import Any

from rotina.agents.contract import Reply, Turn
from rotina.agents.registry import driver_for
from rotina.config import Config, load_config
from rotina.execution.asking import decide
from rotina.execution.budgets import Allowance, allowances, check_limits_hold
from rotina.execution.confinement import confine
from rotina.execution.context import Execution
from rotina.ledger import spend
from rotina.model.errors import LedgerError, RunError
from rotina.model.instants import spoken
from rotina.model.permissions import Confinement, Decision, Request
from rotina.model.text import shorten
from rotina.model.transcript import Entry, Usage


def converse(
    execution: Execution,
    message: str,
    schema: dict[str, Any],
    *,
    variables: Mapping[str, str] | None = None,
    confinement: Confinement | None = None,
) -> Reply:
    """Send the briefing and `message`. Returns only a completed turn with an answer in it."""
    options, permissions, outcome = execution.options, execution.permissions, execution.outcome
    config = load_config(execution.home)
    driver = driver_for(options.agent or "", config)
    check_limits_hold(options, permissions, config)
    attendant = _Attendant(execution, config)
    turn = Turn(
        prompt=f"{_briefing(execution)}\n\n{message}",
        schema=schema,
        confinement=confinement or confine(execution),
        environment={**execution.environment, **(variables or {})},
        scratch=tempfile.mkdtemp(prefix="agent-", dir=execution.scratch()),
        may_ask=permissions.may_leave and (permissions.approval == "on-request" or bool(permissions.allow)),
        has_deny_rules=bool(permissions.deny),
        model=options.model,
        effort=options.effort,
        thread=(outcome.thread or execution.task.thread) if options.thread else None,
        mcp=permissions.mcp,
        budget_usd=attendant.money_left(),
    )
    execution.recorder.note(Entry("prompt", turn.prompt))
    reply = driver.run(turn, execution.supervisor, attendant)
    if not reply.text.strip() and not reply.structured:
        raise RunError("agent", f"{driver.name} ended its turn with an empty answer.")
    outcome.agent_answered = True
    outcome.problems += [f"Blocked by the sandbox or a rule: {shorten(what, 500)}" for what in reply.blocked]
    return reply


def _briefing(execution: Execution) -> str:
    task, run, permissions = execution.task, execution.run, execution.permissions
    started_by = {"schedule": "its schedule", "manual": "a person, by hand", "event": "an event"}[run.trigger]
    lines = [f'This is Rotina, running the task "{task.name}" unattended. Trigger: {run.trigger} ({started_by}).']
    if run.due_at is not None:
        lines.append(f"It was due at {spoken(run.due_at, task.tzinfo)}.")
    network = "with" if permissions.network else "without"
    lines.append(f"Your sandbox is {permissions.sandbox}, {network} network.")
    lines.append(
        f"ROTINA_STATE is a folder that you may write and that lasts from run to run: "
        f"{execution.environment['ROTINA_STATE']}"
    )
    if task.last_state:
        summary = shorten(task.last_summary or "nothing to report", 4000)
        lines.append(f"The previous run {task.last_state}:\n<previous-summary>\n{summary}\n</previous-summary>")
    return "\n".join(lines + execution.briefing)


class _Attendant:
    def __init__(self, execution: Execution, config: Config) -> None:
        self._execution = execution
        self._config = config
        self._before = execution.outcome.usage  # earlier turns of this run

    def money_left(self) -> float | None:
        """Fails the run if any budget is already spent."""
        binding = self._allowances()
        if spent := next((each for each in binding if each.left <= 0), None):
            raise _over(spent)
        return min((each.left for each in binding if each.budget.unit == "USD"), default=None)

    def began(self, thread: str, enforced_by: str) -> None:
        execution, outcome = self._execution, self._execution.outcome
        woken = outcome.thread or execution.task.thread
        if execution.options.thread and woken and woken != thread:
            outcome.notices.append(
                f"Conversation {woken} is open in another program, so it was forked with its history. "
                f"The task goes on in {thread}."
            )
        outcome.thread, outcome.enforced_by = thread, enforced_by
        execution.show_whereabouts()

    def note(self, entry: Entry) -> None:
        self._execution.recorder.note(entry)
        self._execution.recorder.store()

    def spent(self, usage: Usage) -> None:
        execution, db = self._execution, self._execution.db
        execution.outcome.usage = self._before + usage
        # While the ledger is out of reach the run's own budget still holds; its end records the rest.
        with contextlib.suppress(LedgerError), db.write():
            spend.record(db, execution.run.id, execution.outcome.usage, db.now())
        if overdrawn := next((each for each in self._allowances() if each.left < 0), None):
            raise _over(overdrawn)

    def ask(self, request: Request) -> Decision:
        return decide(self._execution, request)

    def _allowances(self) -> list[Allowance]:
        execution = self._execution
        return allowances(execution.db, execution.task, self._config, execution.outcome.usage, execution.db.now())


def _over(allowance: Allowance) -> RunError:
    return RunError("budget", f"The run was ended at {allowance.name} of {allowance.budget}.")
