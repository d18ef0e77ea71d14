"""What a run changed in its worktree, measured against how it was handed over."""

import json
import os
import re
from collections.abc import Iterable
from itertools import pairwise

import msgspec
from msgspec import Struct

from rotina.model.errors import RunError
from rotina.model.text import digest
from rotina.worktrees import files
from rotina.worktrees.git import GITLINK, Git, complaint
from rotina.worktrees.worktree import Worktree

# Claude Code's sandbox mounts over these names, and over files in `.claude`, so that they cannot be
# made. When it is killed, the mount points stay behind as empty files.
_PLACEHOLDER = (
    r"(^|/)\.(bash_profile|bashrc|claude(/[^/]+)?|gitconfig|gitmodules|idea|mcp\.json|profile|ripgreprc"
    r"|vscode|zprofile|zshrc)\Z"
)


class Baseline(Struct, frozen=True):
    known: list[str]  # the tips of all the history that there was
    prepared: dict[str, str]  # the fingerprints of what `--setup` made
    copied: list[str]


class Changes(Struct, frozen=True, kw_only=True):
    head: str
    commits: int
    paths: list[str]  # edited, deleted or untracked
    nested: list[str]  # repositories inside the worktree, whose contents no commit here can hold
    aside: list[str]  # stashes, and commits that HEAD does not lead to
    half_staged: bool  # the index holds a version that is neither committed nor in the folder
    signature: str  # the same as long as the changes are

    def __bool__(self) -> bool:
        return bool(self.commits or self.paths or self.nested or self.aside or self.half_staged)

    def describe(self) -> str:
        counts = (
            (self.commits, "commit", "commits"),
            (len(self.paths), "uncommitted file", "uncommitted files"),
            (len(self.nested), "nested repository", "nested repositories"),
            (len(self.aside), "stash or side commit", "stashes or side commits"),
        )
        parts = [f"{count} {one if count == 1 else many}" for count, one, many in counts if count]
        return ", ".join(parts) or ("staged changes" if self.half_staged else "no changes")


def hand_over(git: Git, worktree: Worktree, start: str, copied: list[str]) -> None:
    """Note how things stand, so that none of it counts as the run's work."""
    others = {tip for ref, tip in git.refs().items() if ref != worktree.ref}
    prepared = {path: _fingerprint(worktree, path) for path in _suspects(git, copied)}
    baseline = Baseline([start, *others], prepared, copied)
    # The standard library's JSON can carry file names that are not UTF-8.
    files.write(_baseline_file(worktree), json.dumps(msgspec.structs.asdict(baseline)).encode())


def find_changes(git: Git, worktree: Worktree) -> Changes:
    with open(_baseline_file(worktree)) as file:
        baseline = Baseline(**json.load(file))
    suspects = _suspects(git, baseline.copied)
    found = {path: _fingerprint(worktree, path) for path in suspects}
    changed = {path: mark for path, mark in found.items() if mark != baseline.prepared.get(path)}
    nested = [path for path in changed if path.endswith("/")]
    head = git.resolve("HEAD") or git("rev-parse", worktree.ref)
    tips = {
        *git.refs(worktree.ref, worktree.aside_refs).values(),
        *left_behind(git, worktree.branch),
    }
    aside = [tip for tip in git.commits(tips, beyond=[head, *baseline.known]) if tip in tips]
    return Changes(
        head=head,
        commits=len(git.commits([head], beyond=baseline.known)),
        paths=[path for path in changed if not path.endswith("/")],
        nested=nested,
        aside=aside,
        signature=digest(head, aside, ascii(changed)),
        half_staged=any(state[0] in "AMT" and state[1] in "DMT" for state in suspects.values()),
    )


def left_behind(git: Git, only_branch: str | None = None) -> list[str]:
    """Commits that only a reflog remembers: stashes, and wherever a checkout moved away from."""
    moves = pairwise(_reflog(git, "HEAD"))
    left = [before for (_, action), (before, _) in moves if action.startswith("checkout:")]
    stashes = _reflog(git, "refs/stash")
    return left + [tip for tip, title in stashes if only_branch is None or f"n {only_branch}:" in title]


def _reflog(git: Git, ref: str) -> list[tuple[str, str]]:
    lines = git.attempt("log", "--walk-reflogs", "--format=%H %gs", ref, "--").output.split("\n")
    return [(tip, action) for tip, _, action in (line.partition(" ") for line in lines if line)]


def _suspects(git: Git, copied: Iterable[str]) -> dict[str, str]:
    """Each path that may differ from HEAD, with its status letters. A repository's ends in `/`."""
    # To tell whether a submodule is dirty, git would run in it, under that one's configuration.
    options = ("--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty")
    status = git.attempt("status", *options)
    # Git only warns of what it may not read, and then reports nothing in it.
    if status.status or "Permission denied" in status.errors:
        raise RunError("git", f"Cannot tell what changed in {git.top}: {complaint(status)}")
    suspects: dict[str, str] = {}
    for entry in status.output.split("\0")[:-1]:
        state, path = entry[:2], entry[3:]
        if not (state == "??" and _is_placeholder(git.top, path)):
            suspects.setdefault(path, state)
    for entry in git.records("ls-files", "-z", "--stage", "-v"):
        tag, path = entry[0], entry.partition("\t")[2]
        if entry[2:].startswith(GITLINK):
            if files.is_folder(full := os.path.join(git.top, path)) and os.listdir(full):
                suspects.pop(path, None)
                suspects[f"{path}/"] = "  "
        elif (tag == "S" or tag.islower()) and os.path.lexists(os.path.join(git.top, path)):
            suspects.setdefault(path, "  ")  # git was told not to look at it
    if files.is_folder(os.path.join(git.top, ".git")):
        suspects[".git/"] = "  "
    for path in copied:
        suspects.pop(path, None)
    return suspects


def _is_placeholder(top: str, path: str) -> bool:
    return bool(re.search(_PLACEHOLDER, path)) and not os.lstat(os.path.join(top, path)).st_size


def _fingerprint(worktree: Worktree, path: str) -> str:
    full = os.path.join(worktree.top, path.rstrip("/"))
    parent = os.path.dirname(full)
    return files.fingerprint(full) if os.path.realpath(parent) == parent else "absent"


def _baseline_file(worktree: Worktree) -> str:
    return os.path.join(worktree.records, "baseline.json")
