"""Copies the ignored files that `.worktreeinclude` names into a new worktree."""

import os
import shutil
from collections.abc import Collection

from rotina.model.errors import InvalidError, RunError
from rotina.model.limits import read_text
from rotina.model.permissions import is_within
from rotina.worktrees import files
from rotina.worktrees.git import as_records
from rotina.worktrees.repository import Repository
from rotina.worktrees.worktree import Worktree


def copy_included(repository: Repository, worktree: Worktree, hidden: Collection[str]) -> list[str]:
    """Returns what it copied, from the top of the worktree. What a sandbox hides is not copied into it."""
    secrets = [path for path in hidden if is_within(path, repository.top)]
    copied = []
    for folder in {repository.top, os.path.realpath(worktree.project)}:
        for path in _named_in(repository, worktree, folder):
            source, target = os.path.join(repository.top, path), os.path.join(worktree.top, path)
            is_secret = any(is_within(source, secret) for secret in secrets)
            # The base may track a file, or a link, where the user's checkout ignores one.
            if is_secret or os.path.lexists(target) or os.path.realpath(target) != target:
                continue
            try:
                os.makedirs(os.path.dirname(target), exist_ok=True)
                shutil.copy2(source, target, follow_symlinks=False)
            except OSError as error:
                raise RunError(
                    "setup", f"Cannot copy {source}, which .worktreeinclude names: {error.strerror}."
                ) from None
            copied.append(path)
    return copied


def _named_in(repository: Repository, worktree: Worktree, folder: str) -> list[str]:
    listing = os.path.join(folder, ".worktreeinclude")
    if not os.path.isfile(listing):
        return []
    within = os.path.relpath(folder, repository.top)
    try:
        patterns = [_from_top(line, within) for line in read_text(listing).split("\n")]
    except InvalidError as error:
        raise RunError("setup", str(error)) from None
    cleaned = os.path.join(worktree.records, "include")
    files.write(cleaned, "\n".join(patterns).encode(errors="surrogateescape"))
    named = repository.records("ls-files", "-z", "--others", "--ignored", f"--exclude-from={cleaned}")
    # `./` keeps a leading colon from being read as pathspec magic; a final `/` marks a nested repository.
    given = as_records(f"./{path}" for path in named if not path.endswith("/"))
    ignored = repository.attempt("check-ignore", "-z", "--stdin", given=given).output
    return [path.removeprefix("./") for path in ignored.split("\0")[:-1]]


def _from_top(line: str, within: str) -> str:
    """A pattern from a file in a subfolder, as one at the top would say it."""
    if within == "." or not line.strip() or line.startswith("#"):
        return line
    negation, pattern = ("!", line[1:]) if line.startswith("!") else ("", line)
    anchored = "/" in pattern.rstrip("/ ")
    literal = "".join(f"\\{char}" if char in "\\*?[" else char for char in within)
    return f"{negation}/{literal}/{pattern.lstrip('/') if anchored else f'**/{pattern}'}"
