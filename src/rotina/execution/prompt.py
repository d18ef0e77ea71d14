"""A prompt as a task's action: one turn, its verdict, and what the verdict asks for."""

from msgspec.structs import replace

from rotina import schedules
from rotina.execution.agent import converse
from rotina.execution.context import Execution
from rotina.execution.verdict import INSTRUCTIONS, SCHEMA, FollowUpWish, Verdict, read_verdict
from rotina.model.errors import RefusedError, RotinaError, RunError
from rotina.model.limits import MAX_CHAIN_DEPTH
from rotina.model.options import read_values
from rotina.model.outcome import FollowUp
from rotina.model.quantities import Budget, parse_budget


def run_prompt(execution: Execution) -> Verdict:
    outcome = execution.outcome
    message = f"<task>\n{execution.options.prompt}\n</task>\n\n{INSTRUCTIONS}"
    verdict = read_verdict(converse(execution, message, SCHEMA))
    outcome.verdict, outcome.summary = verdict.verdict, verdict.summary.strip()
    outcome.next_step = (verdict.next_step or "").strip() or None
    if verdict.verdict == "gave-up":
        raise RunError("gave-up", outcome.summary)
    return verdict


def grant_wishes(execution: Execution, verdict: Verdict) -> None:
    """Carry out what a good run asked for. What is refused does not undo the run, but is shown."""
    if wish := verdict.follow_up:
        try:
            _check_depth(execution)
            execution.outcome.follow_up = _follow_up(execution, wish)
        except RotinaError as error:
            execution.outcome.problems.append(f"The follow-up that it asked for was not scheduled: {error}")
    if verdict.handoff:
        from rotina.execution.handoffs import send_wish

        try:
            _check_depth(execution)
            send_wish(execution, verdict.handoff)
        except RotinaError as error:
            execution.outcome.problems.append(f"The handoff that it asked for was not sent: {error}")


def _check_depth(execution: Execution) -> None:
    if execution.run.depth >= MAX_CHAIN_DEPTH:
        raise RefusedError(f"the chain of runs has reached its depth limit of {MAX_CHAIN_DEPTH}.")


def _follow_up(execution: Execution, wish: FollowUpWish) -> FollowUp:
    now = execution.db.now()
    asked = read_values({"when": wish.when, "prompt": execution.recorder.secrets.mask(wish.prompt)})
    schedule = schedules.parse(asked["when"], execution.task.zone, now)
    due_at = schedules.next_after(schedule, now)
    if not schedule.is_once or due_at is None:
        raise RefusedError(f"'{wish.when}' repeats, and a follow-up happens once.")
    if not execution.outcome.thread:
        raise RefusedError("the agent has no conversation to wake.")
    if execution.definition.until is not None and due_at > execution.definition.until:
        raise RefusedError(f"'{wish.when}' is after the task's --until.")
    definition = execution.definition.continuation(
        execution.permissions,
        schedule,
        **asked,
        thread=execution.outcome.thread,
        run_budget=_budget_left(execution),
    )
    return FollowUp(replace(definition, until=execution.definition.until), due_at)


def _budget_left(execution: Execution) -> str | None:
    if not execution.options.run_budget:
        return None
    budget = parse_budget(execution.options.run_budget)
    left = round(budget.left_after(execution.outcome.usage), 6)
    if left <= 0:
        raise RefusedError(f"the run has used up its budget of {budget}.")
    return str(Budget(left, budget.unit))
