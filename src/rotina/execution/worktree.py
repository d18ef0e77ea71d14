"""A run's steps in a worktree: entering it, publishing from it and leaving it."""

import os

from rotina.execution import shell
from rotina.execution.confinement import confine
from rotina.execution.context import Execution
from rotina.execution.custody import PATIENCE_SECONDS, Custody, exclusively
from rotina.ledger import history, tasks, worktrees
from rotina.ledger.worktrees import StoredWorktree
from rotina.model.errors import RunError
from rotina.model.permissions import is_within
from rotina.model.text import storable
from rotina.model.variables import harmless_variables
from rotina.worktrees import loan
from rotina.worktrees.changes import hand_over
from rotina.worktrees.commits import commit_all
from rotina.worktrees.include import copy_included
from rotina.worktrees.publish import plan_push, push
from rotina.worktrees.pulls import open_or_update
from rotina.worktrees.repository import Repository
from rotina.worktrees.worktree import branch_prefix, create, plan, slug

_LONGEST_SUBJECT = 72


def enter(execution: Execution) -> None:
    """Move the run from its project into a new worktree, or into the one that its conversation is in."""
    repository = Repository(execution.supervisor, execution.environment, execution.folder)
    custody = _reclaim(execution) or _register(execution, repository)
    stored, worktree = custody.stored, custody.worktree
    execution.outcome.folder = worktree.folder
    execution.show_whereabouts()
    if not stored.disposable:
        _move_in(execution, custody)
        return
    if not (stored.kept and stored.base):
        stored.base = repository.find_base(execution.options.base, f"{worktree.own_refs}base")
    start = create(repository, worktree, stored.base)
    _move_in(execution, custody)
    confinement = confine(execution)
    copied = copy_included(repository, worktree, confinement.hidden if confinement.sandboxed else ())
    shell.run_setup(execution)
    hand_over(custody.git, worktree, start, copied)
    stored.disposable = False
    custody.save()


def publish(execution: Execution) -> None:
    db, stored = execution.db, worktrees.used_by(execution.db, execution.run.id)
    assert stored is not None
    assert stored.base is not None
    custody = Custody(db, execution.supervisor, stored)
    changes = custody.examine()
    if not changes:
        return
    name = tasks.get(db, stored.task_id).name
    title, body = _describe(execution, name)
    commit = commit_all(custody.git, custody.worktree, changes, f"{title}\n\n{body}")
    if custody.git.resolve(commit, "tree") == custody.git.resolve(stored.base.commit, "tree"):
        return
    # Only this step needs the task's credentials.
    repository = Repository(execution.supervisor, execution.environment, custody.repository.top)
    branch = branch_prefix(repository.refs("refs/heads/rotina")) + slug(name)
    last = worktrees.last_push(db, stored.task_id)
    planned = plan_push(repository, custody.worktree, stored.base, commit, branch, last)
    with db.write():
        worktrees.record_push(db, stored.task_id, planned)
    push(repository, planned)
    if execution.options.publish == "pr":
        stored.published = open_or_update(repository, planned, stored.base.branch, title, body)
    else:
        stored.published = f"{planned.remote}/{planned.branch}"
    custody.save()
    execution.note(f"Published: {stored.published}")


def leave(execution: Execution) -> None:
    """However the run ended. After a crash the ledger is all that knows of its worktree."""
    stored = worktrees.used_by(execution.db, execution.run.id)
    if stored is None:
        return
    if stored.state == "changed":
        stored.signature = ""  # the scheduler died between putting it away and telling of it
    execution.outcome.folder = stored.worktree.folder
    custody = Custody(execution.db, execution.supervisor.afresh(PATIENCE_SECONDS), stored)
    is_a_heartbeats = tasks.get(execution.db, stored.task_id).definition.options.thread == "new"
    if notice := custody.put_away(stays=is_a_heartbeats):
        execution.outcome.notices.append(notice)


def _reclaim(execution: Execution) -> Custody | None:
    if not execution.task.folder:
        return None
    with exclusively(execution.home, execution.control):
        stored = worktrees.at(execution.db, execution.task.folder)
        if stored is None:
            return None
        if stored.state == "in-use" and history.get(execution.db, stored.run_id).is_active:
            raise RunError(
                "setup", f"Run {stored.run_id} is at work in {stored.worktree.top}. Try again when it has ended."
            )
        custody = Custody(execution.db, execution.supervisor, stored)
        if not custody.has_files and (stored.kept or not stored.disposable):
            # It was kept, or a person deleted its folder: go on from the branch as it is now.
            stored.kept = custody.repository.resolve(stored.worktree.ref)
        stored.state, stored.run_id, stored.published = "in-use", execution.run.id, None
        custody.save()
    if custody.has_files:
        loan.take_back(custody.repository, custody.worktree)
    else:
        custody.clear()
    return custody


def _register(execution: Execution, repository: Repository) -> Custody:
    parent, former = execution.home.path("worktrees"), execution.task.folder
    if former and is_within(former, parent):
        # An agent finds a conversation by its folder, so that one is made again under the same name.
        label = os.path.relpath(former, parent).split("/")[0]
    else:
        label = f"{execution.task.name}-{execution.run.id}"
    stored = StoredWorktree(
        worktree=plan(repository, execution.folder, parent, label),
        environment=harmless_variables(execution.environment),
        task_id=execution.task.payer,
        run_id=execution.run.id,
        created_at=execution.db.now(),
    )
    custody = Custody(execution.db, execution.supervisor, stored)
    custody.save()
    return custody


def _move_in(execution: Execution, custody: Custody) -> None:
    worktree = custody.worktree
    if os.path.realpath(worktree.folder) != worktree.folder or not os.path.isdir(worktree.folder):
        raise RunError(
            "setup",
            f"An earlier run removed or replaced {worktree.folder}. Look with `rotina diff {execution.run.id}`, "
            "then keep or discard the worktree.",
        )
    execution.folder = worktree.folder
    execution.note(f"Working in {worktree.folder}, on the branch {worktree.branch}.")
    if execution.permissions.sandbox == "workspace-write":
        loan.lend(custody.repository, worktree)
        execution.writable += [worktree.top, *loan.writable_paths(worktree)]
        execution.read_only += loan.read_only_paths(worktree)
    elif worktree.folder != worktree.top:
        execution.read_only.append(worktree.top)
    execution.briefing.append(
        f"You are in a git worktree of {worktree.project}, on the branch {worktree.branch}. Work here, "
        "not in that checkout."
    )
    if execution.options.publish:
        execution.briefing.append("Rotina commits and pushes what you change. Do not push it yourself.")


def _describe(execution: Execution, name: str) -> tuple[str, str]:
    """The title and body of the commit and of the pull request."""
    summary = storable(execution.recorder.secrets.mask(execution.outcome.summary)).strip()
    title = f"{name}: {summary.splitlines()[0] if summary else 'update'}"
    if len(title) > _LONGEST_SUBJECT:
        title = f"{title[: _LONGEST_SUBJECT - 1]}…"
    return title, f"{summary}\n\nMade by run {execution.run.id} of the Rotina task '{name}'.".strip()
