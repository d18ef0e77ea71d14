"""Turns a worktree's changes into commits, to show them or to keep them."""

import os
import tempfile
from collections.abc import Iterable

from rotina.model.errors import RunError
from rotina.worktrees.changes import Changes
from rotina.worktrees.git import Git, as_records
from rotina.worktrees.worktree import Worktree


def snapshot(git: Git, worktree: Worktree, changes: Changes) -> str:
    """The tree of HEAD with the uncommitted changes laid over it. The worktree's index is left alone."""
    existing = {path for path in changes.paths if _is_file_within(worktree.top, path)}
    present, deleted = as_records(sorted(existing)), as_records(set(changes.paths) - existing)
    with tempfile.TemporaryDirectory(dir=worktree.records) as scratch:
        index = os.path.join(scratch, "index")
        git("read-tree", changes.head, GIT_INDEX_FILE=index)
        git("update-index", "--force-remove", "-z", "--stdin", given=deleted, GIT_INDEX_FILE=index)
        git("update-index", "--add", "--replace", "-z", "--stdin", given=present, GIT_INDEX_FILE=index)
        return git("write-tree", GIT_INDEX_FILE=index)


def diff(git: Git, old: str, new: str, *, stat: bool = False) -> str:
    """Give it the user's checkout, so that the run's `.gitattributes` cannot hide a change."""
    form = ["--stat"] if stat else ["--patch", "--binary"]
    text = git("diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv", *form, old, new)
    return text and f"{text}\n"


def commit_all(git: Git, worktree: Worktree, changes: Changes, message: str) -> str:
    """Put everything uncommitted on the worktree's branch, and return its tip."""
    if changes.nested:
        raise RunError(
            "git",
            f"A commit cannot hold the nested repository {os.path.join(worktree.top, changes.nested[0])}. "
            "Move it out, or delete its .git.",
        )
    if filtered := filtered_paths(git, changes.paths):
        path, name = next(iter(filtered.items()))
        raise RunError(
            "git",
            f"{path} has to go through the git filter '{name}', and Rotina runs none. Look the changes "
            f"over and commit them yourself in {worktree.top}.",
        )
    tip = changes.head
    staged = git.attempt("write-tree").output.split() if changes.half_staged else []
    for tree in (*staged, snapshot(git, worktree, changes)):
        if tree != git.resolve(tip, "tree"):
            tip = git.commit(tree, tip, message)
    settle(git, worktree, tip, tip, changes.aside)
    return tip


def settle(git: Git, worktree: Worktree, head: str, staged: str, aside: Iterable[str]) -> None:
    """Put the worktree on its branch at `head`, without touching a file or losing a side commit."""
    git.update_refs({worktree.ref: head} | {f"{worktree.aside_refs}{tip}": tip for tip in aside})
    git("symbolic-ref", "HEAD", worktree.ref)
    git("read-tree", "--reset", "-i", staged)


def branch_aside(git: Git, worktree: Worktree, tips: Iterable[str]) -> list[str]:
    """Give each stash and side commit a branch, and return their names."""
    branches = {f"{worktree.branch}-aside-{tip[:8]}": tip for tip in tips}
    git.update_refs({f"refs/heads/{branch}": tip for branch, tip in branches.items()})
    return list(branches)


def filtered_paths(git: Git, paths: list[str]) -> dict[str, str]:
    """Those that a filter, such as an encrypting one, must change before they are stored."""
    if not git.filters:
        return {}
    fields = git.records("check-attr", "-z", "--stdin", "filter", given=as_records(paths))
    return {path: name for path, name in zip(fields[::3], fields[2::3], strict=True) if name in git.filters}


def _is_file_within(top: str, path: str) -> bool:
    full = os.path.join(top, path)
    parent = os.path.dirname(full)
    return os.path.realpath(parent) == parent and (os.path.islink(full) or os.path.isfile(full))
