"""Removes the mount points that Claude Code's sandbox makes in a project.

To keep a command from creating `.bashrc` or `.git/config.lock`, it mounts something there first. Some of
these it always leaves, and the rest when it is killed; a stale lock would stop the user's own git.
"""

import contextlib
import os
import shlex
import stat
from collections.abc import Iterator
from glob import escape, glob
from pathlib import Path

from rotina.model.permissions import Confinement, is_within
from rotina.sandbox.layout import mount_points

_GUARD = ".claude-sandbox-noreplace"
_IN_SETTINGS = """
    .cc-writes agents commands hooks launch.json loop.md output-styles routines scheduled_tasks.json
    settings.json settings.local.json skills workflows
"""
_AT_TOP = """
    .bash_profile .bashrc .gitconfig .gitmodules .idea .mcp.json .profile .ripgreprc .vscode .zprofile .zshrc
"""
# Each folder comes after what it holds.
_IN_PROJECT = (*_AT_TOP.split(), *(f".claude/{name}" for name in _IN_SETTINGS.split()), ".claude")
_IN_REPOSITORY = f"""
    NOTES_MERGE_WORKTREE commondir config.lock config.worktree glab-cli hooks info/{_GUARD} info
    lfs/tmp/{_GUARD} lfs/tmp lfs/{_GUARD} lfs modules objects/info/alternates
    objects/info/commit-graphs/{_GUARD} objects/info/commit-graphs objects/info/{_GUARD}
    branches remotes worktrees
""".split()

_WRITABLE_FILES = ("config.worktree", "alternates")  # the other files are made read-only

_EXCLUDING = """\
theirs=$(git config --path core.excludesFile 2>/dev/null) || theirs=${{XDG_CONFIG_HOME:-~/.config}}/git/ignore
cat {ours} "$theirs" 2>/dev/null >|{both}; unset theirs
export "GIT_CONFIG_KEY_${{GIT_CONFIG_COUNT:=0}}=core.excludesFile"
export "GIT_CONFIG_VALUE_$GIT_CONFIG_COUNT="{both} GIT_CONFIG_COUNT=$((GIT_CONFIG_COUNT + 1))
"""


@contextlib.contextmanager
def swept(confinement: Confinement) -> Iterator[None]:
    """Only what is empty goes, and only if it is new or plainly a mount point that an earlier run left."""
    there_before = {path for path in _places(confinement) if os.path.lexists(path)}
    _sweep(confinement, there_before)
    try:
        yield
    finally:
        _sweep(confinement, there_before)


def hide_from_git(confinement: Confinement, shown: Path) -> str:
    """Shell lines that have git ignore the mount points, on which `git add -A` would fail.

    There is only one such setting, so each command adds the user's own ignore file to the list.
    """
    folder = confinement.folder
    hidden = [os.path.relpath(path, folder) for path in confinement.hidden if is_within(path, folder)]
    absent = [name for name in (*_IN_PROJECT, *hidden) if not os.path.lexists(os.path.join(folder, name))]
    ours = shown / "ignore"
    ours.write_bytes(os.fsencode("".join(f"**/{name}\n" for name in absent)))
    return _EXCLUDING.format(ours=shlex.quote(str(ours)), both=shlex.quote(f"{confinement.temporary}/git-ignore"))


def _sweep(confinement: Confinement, there_before: set[str]) -> None:
    found = [path for path in _places(confinement) if _is_litter(path, was_there=path in there_before)]
    in_use = mount_points() if found else set()
    for path in found:
        if path not in in_use:  # removing one would take a protection from someone else's sandbox
            remove = os.rmdir if os.path.isdir(path) else os.unlink
            with contextlib.suppress(OSError):
                remove(path)


def _places(confinement: Confinement) -> Iterator[str]:
    yield from (path for path in confinement.hidden if not os.path.isdir(path))
    checkouts = [os.path.dirname(path) for path in confinement.read_only if path.endswith("/.git")]
    roots = dict.fromkeys((confinement.folder, *confinement.writable, *checkouts))
    repositories = [*roots, *confinement.read_only]
    for root in roots:
        yield from (os.path.join(root, name) for name in _IN_PROJECT)
        repositories += [f"{root}/.git", *glob(f"{escape(root)}/*/.git")]
    for repository in dict.fromkeys(repositories):
        if os.path.isfile(f"{repository}/HEAD"):
            yield from (os.path.join(repository, name) for name in _IN_REPOSITORY)


def _is_litter(path: str, *, was_there: bool) -> bool:
    try:
        status = os.lstat(path)
    except OSError:
        return False
    if os.path.realpath(path) != path:
        return False
    if stat.S_ISDIR(status.st_mode):
        return not was_there or path.endswith((_GUARD, ".cc-writes"))
    is_placeholder = not status.st_mode & stat.S_IWUSR or (not was_there and path.endswith(_WRITABLE_FILES))
    return status.st_size == 0 and is_placeholder
