"""A task's life: add, edit, pause, resume, delete."""

from collections.abc import Mapping, Sequence
from typing import Any

from rotina.ledger import approvals, inbox, runs, tasks
from rotina.ledger.tasks import StoredTask
from rotina.model.errors import InvalidError, RefusedError
from rotina.model.masking import MASK, mask_urls
from rotina.model.options import Options, read_values, set_values
from rotina.model.records import Task, TaskDetail
from rotina.scheduler import due
from rotina.service import catalog, reach
from rotina.service.context import Context
from rotina.service.defining import Draft, check_name, draft

_ENDINGS = {"limit", "until", "forever", "on"}


def add(context: Context, name: str, options: Mapping[str, object]) -> TaskDetail:
    """`options` are by the names of the flags, with or without their dashes."""
    check_name(name)
    made = draft(context, name, _unmasked(read_values(options), Options()))
    with context.write() as now:
        task = create(context, name, made, now)
    return catalog.detail(context, task)


def create(context: Context, name: str, made: Draft, now: int, *, paused: bool = False) -> StoredTask:
    """Store a draft, inside the caller's transaction."""
    db, definition = context.db, made.definition
    reach.check_may_schedule(context)
    if tasks.find(db, name):
        raise RefusedError(
            f"There is already a task '{name}'. Change it with `rotina edit {name}`, or use another name."
        )
    task = tasks.insert(db, name, definition, context.user, now)
    if definition.options.thread not in (None, "new"):
        tasks.bind_conversation(db, task, definition.options.thread, made.conversation_folder)
    if definition.schedule:
        tasks.move_cursor(db, task, due.following(task, min(now, made.drafted_at)))
    if paused:
        tasks.set_state(db, task, "paused")
    _hold_for_approval(context, task, made, now)
    return task


def edit(
    context: Context,
    name: str,
    changes: Mapping[str, object],
    *,
    refresh_environment: bool = False,
    forget_approvals: bool = False,
) -> TaskDetail:
    """A value of None unsets its option."""
    values = read_values(changes)
    if not (values or refresh_environment or forget_approvals):
        raise InvalidError(f"Nothing to change. Give an option, as in `rotina edit {name} --when 'daily at 9'`.")
    while True:
        # Drafted outside the transaction, since it may have to ask an agent; so check that nobody came between.
        seen = tasks.named(context.db, name)
        made = draft(
            context, name, _unmasked(values, seen.definition.options), seen, refresh_environment=refresh_environment
        )
        with context.write() as now:
            task = tasks.named(context.db, name)
            if task.definition_id == seen.definition_id:
                task = revise(context, task, made, values, now)
                if forget_approvals:
                    approvals.revoke_grants(context.db, task.id)
                break
    return catalog.detail(context, task)


def _unmasked(values: dict[str, Any], stored: Options) -> dict[str, Any]:
    """What `show` gave can be handed back: a mask stands for the stored credential, and is never stored itself."""
    if not any(MASK in str(value) for value in values.values()):
        return values
    from rotina.taskfiles.restating import with_secrets

    return with_secrets(values, stored)


def revise(context: Context, task: StoredTask, made: Draft, values: Mapping[str, Any], now: int) -> StoredTask:
    """Store a draft as the task's next version, inside the caller's transaction."""
    db, before, options = context.db, task.definition.options, made.definition.options
    reach.check_may_schedule(context)
    # Or an agent could take over a wider task, with its state and its place in a chain, by narrowing it.
    was_beyond = reach.beyond_agents_reach(context, task) if context.by_agent else []
    due.account_for(db, task, now)
    task = tasks.redefine(db, task, made.definition, context.user, now)
    if any(getattr(options, field) != getattr(before, field) for field in ("thread", "agent", "project")):
        existing = None if options.thread == "new" else options.thread
        tasks.bind_conversation(db, task, existing, made.conversation_folder)
    if not made.keeps_schedule:
        tasks.move_cursor(db, task, due.following(task, min(now, made.drafted_at)))
    elif _ENDINGS & values.keys():
        tasks.move_cursor(db, task, due.following(task, min(now, (task.next_due or now + 1) - 1)))
    may_go_on = not made.keeps_schedule or _ENDINGS & values.keys()
    if task.state == "completed" and may_go_on and not due.has_run_out(task, now):
        tasks.set_state(db, task, "active")
    if context.by_agent:
        approvals.revoke_grants(db, task.id)  # they were given to what the person had read
    _hold_for_approval(context, task, made, now, was_beyond)
    due.conclude(db, task, now)
    return task


def _hold_for_approval(
    context: Context, task: StoredTask, made: Draft, now: int, was_beyond: Sequence[str] = ()
) -> None:
    """Only `approve` clears the hold: a person's unrelated edit does not mean that they read the rest."""
    if not context.by_agent and task.approved:
        return
    db = context.db
    approvals.void_definitions(db, task.id, now)
    beyond = reach.beyond_agents_reach(context, task) or [f"before this edit: {each}" for each in was_beyond]
    if task.approved and not beyond:
        return
    tasks.set_approved(db, task, False)
    if run := runs.active_of(db, task.id):
        due.skip(db, run, task, "unapproved", "An agent changed the task while this run was queued.", now)
    lines = [
        f"An agent set up this task, and it runs only once you approve it ({', '.join(beyond) or 'edited since'})."
    ]
    lines.append(f"permissions: {catalog.describe_permissions(made.permissions, made.definition)}")
    for option, value in set_values(made.definition.options).items():
        lines += [f"{option}: {mask_urls(str(each))}" for each in (value if isinstance(value, tuple) else [value])]
    item_id = inbox.post(db, "approval", "\n".join(lines), now, task_id=task.id, reason="definition")
    approvals.open_definition(db, item_id, task.id, task.definition_id, now)


def check_approved(context: Context, task: StoredTask) -> None:
    if not task.approved:
        raise RefusedError(f"'{task.name}' cannot start. {catalog.why_unapproved(context, task)}")


def pause(context: Context, names: Sequence[str]) -> list[Task]:
    db = context.db
    with context.write() as now:
        chosen = [tasks.named(db, name) for name in dict.fromkeys(names)]
        for task in chosen:
            _settle_up(context, task, now)
            if task.state == "active":
                is_anothers = context.by_agent and task.author != context.user
                why = f"An agent asked for that. `rotina resume {task.name}` undoes it."
                due.pause(db, task, now, why if is_anothers else None)
    return catalog.summaries(context, chosen)


def resume(context: Context, names: Sequence[str] | None = None) -> list[Task]:
    """With no names, every paused task that can be resumed."""
    db = context.db
    with context.write() as now:
        if names is None:
            chosen = [task for task in tasks.living(db) if task.state == "paused" and task.approved and task.is_sound]
        else:
            chosen = [tasks.named(db, name) for name in dict.fromkeys(names)]
        for task in chosen:
            check_approved(context, task)
            reach.check_may_start(context, task, "resume")
            if task.state == "completed":
                raise RefusedError(
                    f"'{task.name}' has completed. Give it more to do with `rotina edit {task.name}` and "
                    "--when, --limit or --until."
                )
            if task.state == "paused":
                tasks.set_state(db, task, "active")
                tasks.forgive_failures(db, task)
                pick_up(context, task, now)
    return catalog.summaries(context, chosen)


def pick_up(context: Context, task: StoredTask, now: int) -> None:
    """Go on from now. Time on hold leaves no rows, except for a one-off that fell due in it."""
    if task.next_due is not None and task.next_due <= now:
        is_once = task.definition.is_once
        if is_once:
            due.miss(context.db, task, task.next_due, task.next_due, 1, now)
        tasks.move_cursor(context.db, task, due.following(task, now), spent=int(is_once))
    due.conclude(context.db, task, now)


def delete(context: Context, names: Sequence[str]) -> list[str]:
    """Returns the names of those whose started run goes on."""
    db = context.db
    with context.write() as now:
        chosen = [tasks.named(db, name) for name in dict.fromkeys(names)]
        for task in chosen:
            reach.check_may_delete(context, task)
            _settle_up(context, task, now)
            tasks.set_state(db, task, "deleted")
            due.skip_automatic(db, task, "deleted", "The task was deleted while this run was queued.", now)
            approvals.void_definitions(db, task.id, now)
        return [task.name for task in chosen if runs.active_of(db, task.id)]


def _settle_up(context: Context, task: StoredTask, now: int) -> None:
    """What fell due while no scheduler was looking must not vanish with the schedule."""
    with due.isolated(context.db, task, now):
        due.account_for(context.db, task, now)
