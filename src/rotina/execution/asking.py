"""Answers an agent's requests: by rule if there is one, and otherwise by waiting for a person."""

import contextlib
import time
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import msgspec

from rotina.execution.context import Execution
from rotina.execution.rules import fingerprint, judge
from rotina.ledger import approvals, claims, inbox, runs
from rotina.model.errors import LedgerError
from rotina.model.permissions import Decision, Request
from rotina.model.quantities import spell_duration
from rotina.model.text import shorten, storable

Given = ParamSpec("Given")
Result = TypeVar("Result")

_VERBS = {"command": "run", "edit": "edit", "network": "connect to", "tool": "use"}
_CARRY_ON = "Do not try another way around it. Go on without it if you can, and say so in your answer."


def decide(execution: Execution, request: Request) -> Decision:
    permissions = execution.permissions
    if request.kind != "question":
        ruling = judge(request, permissions.allow, permissions.deny)
        if ruling is False:
            return _denied(execution, request, "a --deny rule forbids it")
        if permissions.sandbox == "danger-full-access":
            return Decision(True)
        if not permissions.may_leave:
            return _denied(execution, request, "requirements.toml allows nothing outside the sandbox")
        is_granted = _patiently(
            execution, approvals.is_granted, execution.db, execution.task.payer, fingerprint(request)
        )
        if ruling or is_granted:
            execution.note(f"Allowed in advance: {request.subject}")
            return Decision(True)
    if permissions.approval == "never":
        return _denied(execution, request, "this task asks nobody (--approval never)")
    return _ask_a_person(execution, request)


def _denied(execution: Execution, request: Request, why: str) -> Decision:
    """A denial that no person chose, which makes the run a problem."""
    what = "Not answered" if request.kind == "question" else "Denied"
    told = f"{what}, because {why}: {shorten(request.subject, 500)}"
    execution.note(told)
    execution.outcome.problems.append(told)
    return Decision(False, f"{what}, because {why}. {_CARRY_ON}")


def _ask_a_person(execution: Execution, request: Request) -> Decision:
    execution.recorder.store()
    item_id = _patiently(execution, _open, execution, request)
    with execution.control.clock_stopped():
        _await_ruling(execution)
    approval = _patiently(execution, approvals.get, execution.db, item_id)
    assert approval is not None
    if approval.decision not in ("allowed", "denied"):
        waited = spell_duration(execution.definition.approval_timeout)
        return _denied(execution, request, f"nobody answered within {waited}")
    allowed = approval.decision == "allowed"
    did = "Denied" if not allowed else "Answered" if request.kind == "question" else "Approved"
    execution.note(f"{did} by {approval.decided_by}: {approval.answer or request.subject}")
    if allowed:
        return Decision(True, approval.answer or "")
    return Decision(False, f"The person denied this. {approval.answer or _CARRY_ON}")


def _open(execution: Execution, request: Request) -> int:
    db, run = execution.db, execution.run
    masked = {
        part: storable(execution.recorder.secrets.mask(getattr(request, part))) for part in ("subject", "diff", "why")
    }
    shown = msgspec.structs.replace(request, **masked)
    text = _worded(shown, execution.options.agent or "The agent")
    with db.write():
        now = db.now()
        approvals.void_requests(db, run.task_id, now)  # an earlier try may have gone through unheard
        item_id = inbox.post(
            db,
            "question" if request.kind == "question" else "approval",
            text,
            now,
            task_id=run.task_id,
            run_id=run.id,
        )
        deadline = now + execution.definition.approval_timeout
        approvals.open_request(db, item_id, run.task_id, run.id, shown, fingerprint(request), now, deadline)
        runs.wait(db, run.id)
        claims.release(db, run.id, claims.SLOT, claims.AGENT_SLOT, claims.TRIAL)
        if execution.definition.in_worktree:
            claims.release(db, run.id, claims.PROJECT)
    db.wake_schedulers()
    return item_id


def _await_ruling(execution: Execution) -> None:
    """The scheduler wakes the run once the item is decided and the run has its slot back."""

    def wake() -> None:
        execution.answers.put(None)

    execution.control.listen(wake)
    try:
        execution.control.check()
        execution.answers.get()
    finally:
        execution.control.unlisten(wake)


def _patiently(execution: Execution, use: Callable[Given, Result], *args: Given.args, **named: Given.kwargs) -> Result:
    """Outlast a ledger that is out of reach, for as long as the run has time."""
    while True:
        execution.control.check()
        with contextlib.suppress(LedgerError):
            return use(*args, **named)
        time.sleep(1)


def _worded(request: Request, agent: str) -> str:
    if request.kind == "question":
        return "\n".join([request.subject, *(f"- {choice}" for choice in request.choices)])
    what = f"use {request.tool}" if request.kind == "tool" else _VERBS[request.kind]
    parts = [
        f"{agent} asks to {what}: {request.subject}",
        request.diff,
        request.why and f"Its reason: {request.why}",
    ]
    return "\n".join(filter(None, parts))
