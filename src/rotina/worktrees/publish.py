"""Pushes a run's work to its task's one branch on the remote."""

from msgspec import Struct

from rotina.model.errors import RunError
from rotina.worktrees.commits import filtered_paths
from rotina.worktrees.git import complaint
from rotina.worktrees.repository import Base, Repository
from rotina.worktrees.worktree import Worktree


class Push(Struct, frozen=True):
    remote: str
    branch: str
    commit: str
    replaces: str | None  # the branch's tip beforehand
    builds_on: str | None  # the newest commit on the branch that Rotina did not push


def plan_push(
    repository: Repository, worktree: Worktree, base: Base, commit: str, branch: str, last: Push | None
) -> Push:
    """A push that drops no commit from the branch but those of Rotina's `last` push to it."""
    if base.remote is None:
        raise RunError("publish", f"{repository.top} has no remote to publish to. Add one with `git remote`.")
    _refuse_unfit(repository, base, commit)
    tip = repository.fetch(base.remote, f"refs/heads/{branch}", f"{worktree.own_refs}published")
    # The last push is recorded before it is made, so the branch may still be as that one found it.
    is_as_left = last is not None and tip is not None and tip in (last.commit, last.replaces)
    builds_on = last.builds_on if last and is_as_left else tip
    if builds_on and repository.commits([builds_on], beyond=[commit]):
        raise RunError(
            "publish",
            f"{base.remote}/{branch} has a commit that Rotina did not push ({builds_on[:12]}), so nothing "
            f"was published over it. Merge or delete that branch, or build on it with "
            f"`--base {base.remote}/{branch}`.",
        )
    if tip and repository.resolve(tip, "tree") == repository.resolve(commit, "tree"):
        commit = tip  # the same result again would only restart the checks and dismiss the reviews
    return Push(base.remote, branch, commit, tip, builds_on)


def push(repository: Repository, planned: Push) -> None:
    ref = f"refs/heads/{planned.branch}"
    lease = f"--force-with-lease={ref}:{planned.replaces or ''}"
    result = repository.attempt(
        "push", "--quiet", "--no-follow-tags", lease, "--", planned.remote, f"{planned.commit}:{ref}"
    )
    if result.status:
        raise RunError("publish", f"Cannot push {planned.branch} to {planned.remote}: {complaint(result)}")


def _refuse_unfit(repository: Repository, base: Base, commit: str) -> None:
    shared = repository.refs(f"refs/remotes/{base.remote}/").values()
    if not base.fetched and shared and (private := repository.commits([base.commit], beyond=shared)):
        raise RunError(
            "publish",
            f"The run started from a commit of yours that is not on {base.remote} ({private[0][:12]}), and "
            f"publishing would give it away. Push it, or start from `--base {base.remote}/HEAD`.",
        )
    paths = repository.records("diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", base.commit, commit)
    if large := [path for path, name in filtered_paths(repository, paths).items() if name == "lfs"]:
        raise RunError(
            "publish", f"{large[0]} is in Git LFS, which Rotina does not upload to. Push the branch yourself."
        )
