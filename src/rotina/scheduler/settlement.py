"""Finishes a run, with everything that follows from it, in the caller's one transaction."""

from msgspec.structs import replace

from rotina.ledger import approvals, claims, events, holds, inbox, outbox, output, runs, spend, tasks
from rotina.ledger.database import Database
from rotina.ledger.runs import ActiveRun
from rotina.ledger.tasks import StoredTask
from rotina.model.instants import DAY, MINUTE, spoken
from rotina.model.outcome import Outcome
from rotina.model.transcript import Usage
from rotina.scheduler import due
from rotina.scheduler.events import publish
from rotina.scheduler.reports import report

_BETWEEN_TRIES = 30 * MINUTE
_LONGEST_HOLD = 31 * DAY
_HOLDING = ("login", "usage-limit")
_NOT_THE_TASKS_FAULT = (*_HOLDING, "crash", "shutdown")


def settle(db: Database, outcome: Outcome, now: int) -> None:
    found = runs.active_with_task(db, outcome.run_id)
    if found is None:
        _keep_late_result(db, outcome, now)
        return
    run, task = found
    outcome = _worded(outcome, run)
    runs.finish(db, outcome, now, problem=outcome.state in ("failed", "interrupted") or bool(outcome.problems))
    output.append(db, run.id, outcome.output)
    claims.release(db, run.id)
    if outcome.usage != Usage():
        spend.record(db, run.id, outcome.usage, now)
    if run.state == "waiting":
        approvals.void_requests(db, task.id, now)
    is_held = bool(task.agent) and _hold_or_release(db, task, outcome, now)
    with due.isolated(db, task, now):
        report(db, task, outcome, now, failure_is_told=is_held)
        _remember(db, task, outcome, now)
        _follow_conversation(db, run, task, outcome, now)
        _tell_others(db, task, outcome, now)
        due.conclude(db, task, now)


def _keep_late_result(db: Database, outcome: Outcome, now: int) -> None:
    """Of a run that a person released. Any other was settled before, by a commit whose answer was lost."""
    if outcome.state == "stopped":
        text = f"{db.host} came back after the release with the run still under way, and ended it."
    else:
        ending = f"{outcome.state} ({outcome.reason})" if outcome.reason else outcome.state
        told = f"{db.host} came back after the release with the run's result: {ending}."
        text = "\n\n".join(filter(None, [told, outcome.summary, *outcome.problems, *outcome.notices]))
    if task_id := runs.finish_released(db, outcome, text):
        output.append(db, outcome.run_id, outcome.output)
        if outcome.usage != Usage():
            spend.record(db, outcome.run_id, outcome.usage, now)
        inbox.post(db, "finding", text, now, task_id=task_id, run_id=outcome.run_id, reason="released")


def _worded(outcome: Outcome, run: ActiveRun) -> Outcome:
    """A copy, because the transaction may be tried again."""
    if not outcome.problems and not run.stopped_by:
        return outcome
    summary = f"Stopped by {run.stopped_by}." if outcome.state == "stopped" else outcome.summary
    return replace(outcome, summary="\n\n".join(filter(None, [summary, *outcome.problems])))


def _hold_or_release(db: Database, task: StoredTask, outcome: Outcome, now: int) -> bool:
    """One item for all of an agent's tasks, however often it is tried. True if the agent is now held."""
    agent = task.agent or ""
    subject = f"hold:{db.host}:{agent}"
    if outcome.reason not in _HOLDING:
        if outcome.agent_answered and (reason := holds.lift(db, agent)):
            inbox.archive_subject(db, f"{subject}:{reason}", now)
            inbox.post(db, "notice", f"{agent} works again, and its tasks go on.", now, reason="recovered")
        return False
    was = holds.here(db).get(agent)
    resets_at = outcome.resets_at if outcome.resets_at and outcome.resets_at > now else None
    next_try = min(resets_at, now + _LONGEST_HOLD) if resets_at else now + _BETWEEN_TRIES
    holds.place(db, agent, outcome.reason, now, next_try)
    text = (
        f"{outcome.summary}\n\nTasks that use {agent} are held, and are tried again from "
        f"{spoken(next_try, task.tzinfo)}. `rotina run {task.name}` tries at once."
    )
    subject += f":{outcome.reason}"
    if was and was.reason == outcome.reason:
        inbox.repeat(db, subject, text, now, task_id=task.id, run_id=outcome.run_id)
    else:
        inbox.post(
            db,
            "failure",
            text,
            now,
            task_id=task.id,
            run_id=outcome.run_id,
            reason=outcome.reason,
            subject=subject,
        )
    return True


def _remember(db: Database, task: StoredTask, outcome: Outcome, now: int) -> None:
    if outcome.state == "skipped" and task.failures and task.last_reason == "gate":
        tasks.forgive_failures(db, task)
    if outcome.state in ("skipped", "stopped"):
        return
    if outcome.state == "succeeded":
        tasks.remember(db, task, outcome, 0)
        return
    failures = task.failures + 1 if outcome.reason == task.last_reason else 1
    tasks.remember(db, task, outcome, failures)
    most = task.definition.pause_after
    if task.state != "active" or due.has_run_out(task, now):
        return
    if outcome.reason == "thread-gone":
        due.pause(
            db,
            task,
            now,
            f"Its conversation has gone. Give it another: `rotina edit {task.name} --thread ID`.",
        )
    elif most and failures >= most and outcome.reason not in _NOT_THE_TASKS_FAULT:
        why = f"It failed {failures} times running ({outcome.reason}). Mend it, then `rotina resume {task.name}`."
        due.pause(db, task, now, why)


def _follow_conversation(db: Database, run: ActiveRun, task: StoredTask, outcome: Outcome, now: int) -> None:
    wanted = task.definition.options.thread
    is_same = run.definition_id == task.definition_id or (
        wanted and wanted == tasks.definition_of(db, run.definition_id).options.thread
    )
    if wanted and is_same:
        # Until the agent has answered in it, a new conversation may not have been saved.
        thread = outcome.thread if outcome.agent_answered else task.thread
        began_in = outcome.folder if outcome.thread else None
        tasks.bind_conversation(db, task, thread, task.folder or began_in, run.host)
        if outcome.verdict in ("finished", "gave-up") and task.state in ("active", "paused"):
            tasks.move_cursor(db, task, None)
            tasks.set_state(db, task, "completed")
    if outcome.follow_up and outcome.state == "succeeded":
        _schedule_follow_up(db, run, task, outcome, now)


def _schedule_follow_up(db: Database, run: ActiveRun, task: StoredTask, outcome: Outcome, now: int) -> None:
    assert outcome.follow_up is not None
    if task.state == "deleted":
        text = "The run asked for a follow-up, which was not scheduled because its task has been deleted."
        inbox.post(db, "notice", text, now, task_id=task.id, run_id=run.id, reason="follow-up")
        return
    name = tasks.free_name(db, f"{tasks.get(db, task.payer).name[:60]}-follow-up")
    child = tasks.insert(db, name, outcome.follow_up.definition, f"run {run.id}", now)
    tasks.bind_conversation(db, child, outcome.thread, outcome.folder)
    tasks.descend(db, child, run.id, run.depth + 1, task.payer)
    tasks.move_cursor(db, child, outcome.follow_up.due_at)


def _tell_others(db: Database, task: StoredTask, outcome: Outcome, now: int) -> None:
    if url := task.definition.options.ping:
        signal: outbox.Signal = "success" if outcome.state in ("succeeded", "skipped") else "fail"
        outbox.add_ping(db, outcome.run_id, signal, url, now)
    topic = f"task:{task.name}"
    if outcome.state != "skipped" and task.state != "deleted" and (listeners := events.listeners(db, topic)):
        data = {"task": task.name, "run": outcome.run_id}
        data.update({key: getattr(outcome, key) for key in ("state", "reason", "verdict", "summary")})
        publish(
            db,
            topic,
            data,
            now,
            key=f"run-{outcome.run_id}",
            parent_run_id=outcome.run_id,
            listeners=listeners,
        )
