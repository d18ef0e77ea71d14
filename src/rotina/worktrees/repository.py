"""The user's repository: finding it, and fetching into it."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager

from msgspec import Struct

from rotina.model.errors import RunError
from rotina.processes.supervisor import Supervisor
from rotina.worktrees import files
from rotina.worktrees.git import GITLINK, Git, complaint
from rotina.worktrees.layout import find_top

IN_PLACE = "work in place with `--workspace local`"


class Base(Struct, frozen=True):
    """Where a worktree starts."""

    commit: str
    remote: str | None  # where its work would be published
    branch: str | None  # the branch there that a pull request would go into, if known
    fetched: bool = False


class Repository(Git):
    """Git in the checkout that holds a project."""

    def __init__(self, supervisor: Supervisor, environment: Mapping[str, str], project: str) -> None:
        top = find_top(project)
        if top is None:
            raise RunError("setup", f"{project} is not in a git repository. Run `git init`, or {IN_PLACE}.")
        _refuse_planted(supervisor, environment, top)
        super().__init__(supervisor, environment, top)
        self.common = self("rev-parse", "--path-format=absolute", "--git-common-dir")
        if not os.path.isabs(self.common):  # an older git prints the option back
            raise RunError("setup", f"Worktrees need git 2.31 or later. Update git, or {IN_PLACE}.")

    def alone(self) -> AbstractContextManager[None]:
        """Git trips over a worktree that is half added or removed, so runs take turns at that."""
        return files.locked(self.common, self.supervisor.control)

    def fetch(self, remote: str, source: str, into: str) -> str | None:
        """The commit that the remote has under that name now, if any."""
        with self.alone():
            result = self.attempt(
                "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--", remote, f"+{source}:{into}"
            )
        if "couldn't find remote ref" in result.errors:
            return None
        if result.status:
            raise RunError(
                "git",
                f"Cannot fetch '{source}' from {remote}: {complaint(result)} If it needs your SSH agent, "
                "give the task `--pass-env SSH_AUTH_SOCK`.",
            )
        return self.resolve(into)

    def find_base(self, name: str | None, fetch_into: str) -> Base:
        """HEAD, or what `--base` names: on its remote if it is there, else in this repository."""
        if name is None:
            commit = self.resolve("HEAD")
            if commit is None:
                raise RunError(
                    "setup", f"{self.top} has no commit for a worktree to start from. Commit, or {IN_PLACE}."
                )
            return Base(commit, *self._upstream(self("branch", "--show-current")))
        short = name.removeprefix("refs/").removeprefix("remotes/").removeprefix("heads/")
        named = next((remote for remote in self.names_in("remote") if short.startswith(f"{remote}/")), None)
        remote, branch = (named, short.removeprefix(f"{named}/")) if named else self._upstream(short)
        source = branch or short
        # The remote's HEAD is its default branch; a bare HEAD is the user's own.
        may_be_remote = name != "HEAD" and not self.attempt("check-ref-format", f"refs/{source}").status
        if remote and may_be_remote and (commit := self.fetch(remote, source, fetch_into)):
            is_branch = source != "HEAD" and self.resolve(f"refs/remotes/{remote}/{source}")
            return Base(commit, remote, source if is_branch else None, fetched=True)
        if not named and (commit := self.resolve(name)):
            return Base(commit, remote, None)
        where = named or " or ".join(filter(None, (remote, self.top)))
        raise RunError("setup", f"--base '{name}' is no branch, tag or commit of {where}. Name one that is.")

    def _upstream(self, branch: str) -> tuple[str | None, str | None]:
        remotes = self.names_in("remote")
        remote = self.config.get(f"branch.{branch}.remote")
        if remote in remotes:
            return remote, self.config.get(f"branch.{branch}.merge", "").removeprefix("refs/heads/") or None
        return "origin" if "origin" in remotes else next(iter(remotes), None), None


def _refuse_planted(supervisor: Supervisor, environment: Mapping[str, str], top: str) -> None:
    """A run working in place in a subfolder can put a `.git` there, with any configuration."""
    outer = find_top(os.path.dirname(top))
    if outer is None or outer == top:
        return
    inside = f":(literal){os.path.relpath(top, outer)}/"
    tracked = Git(supervisor, environment, outer).attempt("ls-files", "-z", "--stage", "--", inside).output
    if tracked and not tracked.startswith(GITLINK):
        raise RunError(
            "setup",
            f"{top} has a .git of its own although its files belong to {outer}. A run may have put it "
            "there, so Rotina will not use it. Remove that .git, or stop tracking the folder outside.",
        )
