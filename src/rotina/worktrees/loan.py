"""Lends a sandboxed run a git directory of its own, and takes its commits back afterwards.

To commit in a linked worktree, a run would need to write the repository's objects and refs, and
could then destroy them. So while it runs, the worktree's `.git` file points to a directory that
only borrows those. The run may do anything there. Afterwards its commits are fetched, checked
like a stranger's, and the folder is an ordinary linked worktree again.
"""

import contextlib
import os
import shutil
from collections.abc import Mapping

from rotina.worktrees import files
from rotina.worktrees.changes import left_behind
from rotina.worktrees.commits import settle
from rotina.worktrees.git import Git
from rotina.worktrees.repository import Repository
from rotina.worktrees.worktree import Worktree

_DATA = {"HEAD", "index", "logs", "lfs", "objects", "packed-refs", "refs", "shallow"}
# The `.git` files of submodules point in here. Rotina never runs git in them.
_SUBMODULES = "modules"
# Only the second version of the protocol can ask for any object by its name.
_STRICT_FETCH = ("-c", "fetch.fsckObjects=true", "-c", "protocol.version=2", "-c", "protocol.file.allow=always")
_NOT_LENT = ("refs/stash", "refs/rotina/")


def writable_paths(worktree: Worktree) -> tuple[str, ...]:
    return (_lent_directory(worktree),)


def read_only_paths(worktree: Worktree) -> tuple[str, ...]:
    return (os.path.join(worktree.top, ".git"), worktree.common)


def lend(repository: Repository, worktree: Worktree) -> None:
    git, lent = worktree.open(repository), _lent_directory(worktree)
    _clear(lent, keep=set())
    refs = {ref: tip for ref, tip in git.refs().items() if not ref.startswith(_NOT_LENT)}
    refs.pop(worktree.ref, None)
    head = git("rev-parse", "HEAD")
    settings = [
        ("core.hooksPath", git.config.get("core.hookspath") or os.path.join(worktree.common, "hooks")),
        ("include.path", os.path.join(worktree.common, "config")),
        ("core.bare", "false"),
        ("core.logAllRefUpdates", "true"),
        ("gc.auto", "0"),
        *git.identity.items(),
    ]
    _furnish(git.config, worktree, settings)
    _write(lent, "HEAD", f"ref: {worktree.ref}\n")
    _write(lent, worktree.ref, f"{head}\n")
    _write(lent, "packed-refs", "".join(f"{tip} {ref}\n" for ref, tip in refs.items()))
    os.mkdir(os.path.join(lent, "info"))
    for name in ("shallow", "info/exclude", "info/attributes"):
        with contextlib.suppress(FileNotFoundError):
            shutil.copyfile(os.path.join(worktree.common, name), os.path.join(lent, name))
    shutil.copy2(os.path.join(worktree.directory, "index"), lent)
    _write(worktree.records, "lent", "\n".join(refs.values()))
    _point(worktree, lent)


def take_back(repository: Repository, worktree: Worktree) -> None:
    """Does nothing if nothing is on loan, and may be repeated after a crash."""
    receipt, lent = os.path.join(worktree.records, "lent"), _lent_directory(worktree)
    if not os.path.exists(receipt):
        return
    _point(worktree, worktree.directory)
    _disarm(lent)
    _furnish(repository.config, worktree, [])
    if not os.path.exists(os.path.join(lent, "HEAD")):
        _write(lent, "HEAD", f"ref: {worktree.ref}\n")
    with open(receipt) as file:
        lent_tips = file.read().split()
    theirs = Git(repository.supervisor, repository.environment, worktree.top, lent)
    _adopt(repository, worktree, theirs, lent_tips)
    _adopt_large_files(lent, worktree.common)
    os.unlink(receipt)
    _clear(lent, keep=set())


def _adopt(repository: Repository, worktree: Worktree, theirs: Git, lent_tips: list[str]) -> None:
    ours = worktree.open(repository)
    before = ours("rev-parse", "HEAD")
    head = theirs.resolve("HEAD") or before
    refs = theirs.refs()
    fetched = [tip for ref, tip in refs.items() if ref.startswith("refs/remotes/")]
    tips = {*refs.values(), *left_behind(theirs)}
    aside = tips.intersection(theirs.commits(tips, beyond=[head, *lent_tips, *fetched]))
    # An index with conflicts has no tree, and its sides are all in commits.
    has_index = os.path.exists(os.path.join(_lent_directory(worktree), "index"))
    staged = (theirs.attempt("write-tree").output.strip() if has_index else "") or head
    if wanted := {head, staged, *aside} - {before, ours.resolve(before, "tree")}:
        with repository.alone():
            repository(
                *_STRICT_FETCH,
                *("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--stdin"),
                _lent_directory(worktree),
                given="".join(f"{name}\n" for name in wanted),
            )
    settle(ours, worktree, head, staged, aside)


def _adopt_large_files(lent: str, common: str) -> None:
    """Git LFS keeps the contents of committed files beside the objects, named by their digest."""
    for entry in files.walk(os.path.join(lent, "lfs", "objects")):
        if entry.is_file() and files.sha256(entry.path) == entry.name:
            folder = os.path.join(common, "lfs", "objects", entry.name[:2], entry.name[2:4])
            os.makedirs(folder, exist_ok=True)
            shutil.move(entry.path, os.path.join(folder, entry.name))


def _disarm(lent: str) -> None:
    """Leave only plain data: no configuration, no hook, no link out."""
    os.makedirs(lent, exist_ok=True)
    files.unlock(lent)
    _clear(lent, keep=_DATA | {name for name in os.listdir(lent) if name.startswith("sharedindex.")})
    for entry in files.walk(lent):
        if not (entry.is_dir(follow_symlinks=False) or entry.is_file(follow_symlinks=False)):
            os.unlink(entry.path)
    files.delete(os.path.join(lent, "objects", "info"))


def _furnish(config: Mapping[str, str], worktree: Worktree, settings: list[tuple[str, str]]) -> None:
    lent = _lent_directory(worktree)
    hashes = config.get("extensions.objectformat", "sha1")
    layout = [("core.repositoryformatversion", "0" if hashes == "sha1" else "1")]
    if hashes != "sha1":
        layout.append(("extensions.objectformat", hashes))
    lines = []
    for key, value in (*layout, *settings):
        section, name = key.split(".")
        quoted = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
        lines.append(f'[{section}]\n\t{name} = "{quoted}"\n')
    _write(lent, "config", "".join(lines))
    _write(lent, "objects/info/alternates", os.path.join(worktree.common, "objects\n"))
    os.makedirs(os.path.join(lent, "refs"), exist_ok=True)


def _clear(lent: str, keep: set[str]) -> None:
    os.makedirs(lent, exist_ok=True)
    for name in set(os.listdir(lent)) - keep - {_SUBMODULES}:
        files.delete(os.path.join(lent, name))


def _point(worktree: Worktree, directory: str) -> None:
    # A repository that a run put in the file's place is the run's work.
    if not files.is_folder(os.path.join(worktree.top, ".git")):
        _write(worktree.top, ".git", f"gitdir: {directory}\n")


def _write(folder: str, name: str, text: str) -> None:
    files.write(os.path.join(folder, name), os.fsencode(text))


def _lent_directory(worktree: Worktree) -> str:
    return os.path.join(worktree.records, "git")
