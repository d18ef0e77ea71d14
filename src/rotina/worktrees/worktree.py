"""A run's worktree: naming it, making it and removing it."""

import contextlib
import os
import re
from collections.abc import Mapping

from msgspec import Struct

from rotina.model.errors import RunError
from rotina.worktrees import files
from rotina.worktrees.git import Git
from rotina.worktrees.repository import IN_PLACE, Base, Repository


class Worktree(Struct, frozen=True):
    """Every path and ref that one may come to use, known before any exists, so a crash hides none."""

    project: str
    checkout: str  # the top of the user's checkout
    common: str  # the git directory of the user's repository
    top: str
    folder: str  # where the run starts: the project's place in the worktree
    branch: str

    @property
    def name(self) -> str:
        return os.path.basename(self.top)

    @property
    def directory(self) -> str:
        """Its entry in the user's repository."""
        return os.path.join(self.common, "worktrees", self.name)

    @property
    def records(self) -> str:
        """Rotina's own files about it."""
        return f"{self.top}.rotina"

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.branch}"

    @property
    def own_refs(self) -> str:
        return f"refs/rotina/{self.name}/"

    @property
    def aside_refs(self) -> str:
        return f"{self.own_refs}aside/"

    def open(self, repository: Repository) -> Git:
        return Git(repository.supervisor, repository.environment, self.top, self.directory)

    def size(self) -> int:
        return files.disk_usage(self.top) + files.disk_usage(self.records)


def slug(text: str) -> str:
    """The text as git accepts it in a branch's name."""
    return re.sub(r"\W+", "-", text).strip("-") or "task"


def branch_prefix(branches: Mapping[str, str]) -> str:
    # Git cannot have both a branch `rotina` and branches below it.
    return "rotina-" if "refs/heads/rotina" in branches else "rotina/"


def plan(repository: Repository, project: str, parent: str, label: str) -> Worktree:
    """A worktree in `parent` whose folder and branch nothing uses yet. Nothing is created."""
    branches = repository.refs("refs/heads/")
    within = os.path.relpath(os.path.realpath(project), repository.top)
    name, attempt = slug(label), 1
    while True:
        top = os.path.join(os.path.realpath(parent), name)
        folder = os.path.normpath(os.path.join(top, within))
        worktree = Worktree(project, repository.top, repository.common, top, folder, branch_prefix(branches) + name)
        paths = (top, worktree.records, worktree.directory)
        if worktree.ref not in branches and not any(map(os.path.lexists, paths)):
            return worktree
        attempt += 1
        name = f"{slug(label)}-{attempt}"


def create(repository: Repository, worktree: Worktree, base: Base) -> str:
    """Check the base out on the worktree's branch, or that branch as it is if it was kept. Returns its tip."""
    os.makedirs(worktree.records, exist_ok=True)
    if kept := repository.resolve(worktree.ref):
        where = [worktree.top, worktree.branch]
    else:
        where = ["--no-track", "-b", worktree.branch, worktree.top, base.commit]
    with repository.alone():
        repository("worktree", "add", "--quiet", "--no-checkout", *where)
    worktree.open(repository)("read-tree", "--reset", "-u", "HEAD")
    if not os.path.isdir(worktree.folder) or os.path.realpath(worktree.folder) != worktree.folder:
        raise RunError(
            "setup",
            f"{worktree.project} is not in commit {base.commit[:12]} of {repository.top}, so a worktree "
            f"would not have it. Commit the folder, or {IN_PLACE}.",
        )
    return kept or base.commit


def remove(repository: Repository | None, worktree: Worktree, *, leaving: str | None = None) -> None:
    """Remove however much of it exists, with its branch unless `leaving` that at a commit.

    Other worktrees are not touched, as `git worktree prune` would. The repository may have gone.
    """
    files.delete(worktree.records)
    files.delete(worktree.top)
    if repository is None:
        return
    with repository.alone():
        files.delete(worktree.directory)
        orders = [f"delete {ref}\n" for ref in repository.refs(worktree.own_refs)]
        is_checked_out = f"\nbranch {worktree.ref}\n" in repository("worktree", "list", "--porcelain")
        if not is_checked_out:
            files.delete(os.path.join(worktree.common, f"{worktree.ref}.lock"))  # left by a killed git
            orders.append(f"update {worktree.ref} {leaving}\n" if leaving else f"delete {worktree.ref}\n")
        repository("update-ref", "--stdin", given="".join(orders))
        for folder in ("worktrees", worktree.own_refs, "refs/rotina"):
            with contextlib.suppress(OSError):
                os.rmdir(os.path.join(worktree.common, folder))
