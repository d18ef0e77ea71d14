"""Looking at what runs left in their worktrees, and keeping or discarding it."""

import contextlib
from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from rotina.execution.custody import PATIENCE_SECONDS, Custody, exclusively
from rotina.ledger import history, inbox, tasks, worktrees
from rotina.ledger.worktrees import StoredWorktree, WorktreeState
from rotina.model.errors import NotFoundError, RefusedError
from rotina.model.records import moment
from rotina.model.text import storable
from rotina.processes.supervisor import supervised
from rotina.service.context import Context
from rotina.worktrees import commits
from rotina.worktrees.changes import find_changes


class Listed(Struct, kw_only=True):
    run: int  # the latest to work in it
    task: str
    state: WorktreeState
    project: str
    folder: str
    branch: str
    changes: str | None  # when that run ended
    published: str | None
    size: int  # bytes on disk
    created_at: datetime


class Diff(Struct, kw_only=True):
    run: int
    branch: str
    base: str
    patch: str  # bytes that are not UTF-8 are surrogate escapes, as in file names
    left_out: list[str]  # what the worktree holds that a patch cannot show


class Disposal(Struct, kw_only=True):
    run: int
    folder: str
    branch: str | None  # what is left in the project's repository
    side_branches: list[str] = []


def listing(context: Context) -> list[Listed]:
    """The worktrees on this machine, oldest first."""
    return [
        Listed(
            run=stored.run_id,
            task=tasks.get(context.db, stored.task_id).name,
            state=stored.state,
            project=stored.worktree.project,
            folder=stored.worktree.folder,
            branch=stored.worktree.branch,
            changes=stored.changes or None,
            published=stored.published,
            size=stored.worktree.size(),
            created_at=moment(stored.created_at),
        )
        for stored in worktrees.on_disk(context.db)
    ]


def diff(context: Context, run_id: int, *, stat: bool = False) -> Diff:
    """Commits, edits and untracked files against where the worktree started. A run may be at work in it."""
    with _custody(context, run_id) as custody:
        stored, worktree = custody.stored, custody.worktree
        if stored.base is None or (stored.state == "in-use" and stored.disposable):
            raise RefusedError(f"The worktree of run {run_id} is still being prepared. Try again shortly.")
        left_out = []
        if custody.has_files:
            changes = find_changes(custody.git, worktree) if stored.state == "in-use" else custody.examine()
            result = commits.snapshot(custody.git, worktree, changes)
            left_out += [f"the nested repository {worktree.top}/{storable(path)}" for path in changes.nested]
            left_out += [f"a stash or side commit (`git show {tip[:12]}`)" for tip in changes.aside]
        else:
            result = _branch_tip(custody)
        patch = commits.diff(custody.repository, stored.base.commit, result, stat=stat)
        return Diff(run=run_id, branch=worktree.branch, base=stored.base.commit, patch=patch, left_out=left_out)


def keep(context: Context, run_id: int) -> Disposal:
    """Commit everything to the worktree's branch, and remove its folder."""
    with _at_rest(context, run_id) as custody:
        stored, worktree = custody.stored, custody.worktree
        if custody.has_files:
            changes = custody.examine()
            if not changes and not stored.changes:
                raise RefusedError(f"Run {run_id} changed nothing. `rotina discard {run_id}` removes its worktree.")
            run = history.get(context.db, run_id)
            message = f"Keep the changes of {run.task}, run {run.id}\n\n{run.summary or ''}".strip()
            stored.kept, aside = commits.commit_all(custody.git, worktree, changes, message), changes.aside
        else:
            stored.kept, aside = _branch_tip(custody), [*custody.repository.refs(worktree.aside_refs).values()]
        side_branches = commits.branch_aside(custody.repository, worktree, aside)
        custody.dispose()
        return Disposal(run=run_id, folder=worktree.top, branch=worktree.branch, side_branches=side_branches)


def discard(context: Context, run_id: int) -> Disposal:
    """Remove the worktree and its branch. What was kept before, or published, stays."""
    with _at_rest(context, run_id) as custody:
        stored, worktree = custody.stored, custody.worktree
        if stored.state == "kept":
            raise RefusedError(
                f"Run {run_id} was kept, and its branch is yours now. To drop it: "
                f"`git branch -D {worktree.branch}` in {worktree.checkout}."
            )
        custody.dispose()
        return Disposal(run=run_id, folder=worktree.top, branch=worktree.branch if stored.kept else None)


@contextlib.contextmanager
def _custody(context: Context, run_id: int) -> Iterator[Custody]:
    with (
        supervised(f"Git's work on the worktree of run {run_id}", PATIENCE_SECONDS) as supervisor,
        exclusively(context.home, supervisor.control),
    ):
        yield Custody(context.db, supervisor, _find(context, run_id))


@contextlib.contextmanager
def _at_rest(context: Context, run_id: int) -> Iterator[Custody]:
    """For settling a worktree's fate, after which the notices about it need no more attention."""
    db = context.db
    with _custody(context, run_id) as custody:
        top = custody.worktree.top
        if worker := worktrees.run_at_work(db, custody.stored):
            run = history.get(db, worker)
            raise RefusedError(
                f"Run {run.id} is at work in {top}. Wait for it, or end it with `rotina stop {run.task}`."
            )
        yield custody
    with context.write() as now:
        for item_id in worktrees.notices(db, custody.stored):
            inbox.archive(db, item_id, now)


def _find(context: Context, run_id: int) -> StoredWorktree:
    run = history.get(context.db, run_id)
    if run.host not in (None, context.db.host):
        raise RefusedError(f"Run {run.id} took place on {run.host}. Its worktree can only be reached there.")
    if stored := run.folder and worktrees.at(context.db, run.folder):
        return stored
    raise NotFoundError(
        f"Run {run.id} has no worktree: it worked in place, changed nothing, or was discarded. "
        "`rotina worktrees` shows those there are."
    )


def _branch_tip(custody: Custody) -> str:
    tip = custody.repository.resolve(custody.worktree.ref)
    if tip is None:
        raise NotFoundError(
            f"The folder {custody.worktree.top} and the branch {custody.worktree.branch} have both gone."
        )
    return tip
