"""File operations on folders in which a run may have left links, pipes and locked doors."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import stat
import time
from collections.abc import Iterator

from rotina.processes.control import Control


def walk(folder: str) -> Iterator[os.DirEntry[str]]:
    """Everything below a folder, each folder before what it holds. No link is followed."""
    pending = [folder]
    while pending:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            for entry in list(os.scandir(pending.pop())):
                yield entry
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)


def is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def unlock(folder: str) -> None:
    """Give the owner back the right to list and change every folder in it."""
    os.chmod(folder, stat.S_IRWXU)
    for entry in walk(folder):
        if entry.is_dir(follow_symlinks=False):
            os.chmod(entry.path, stat.S_IRWXU)


def delete(path: str) -> None:
    if is_folder(path):
        try:
            shutil.rmtree(path)
        except PermissionError:  # Go's module cache, for one, is read-only
            unlock(path)
            shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def write(path: str, content: bytes) -> None:
    """Replace a file in one step, never through a link."""
    draft = f"{path}.rotina-draft"
    delete(draft)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(draft, "xb") as file:
        file.write(content)
    os.replace(draft, path)


@contextlib.contextmanager
def locked(folder: str, control: Control) -> Iterator[None]:
    """Wait for a turn, until the run is stopped. The lock leaves no file, and dies with its process."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                control.check()
                time.sleep(0.02)
        yield
    finally:
        os.close(descriptor)


def disk_usage(folder: str) -> int:
    total = 0
    for entry in walk(folder):
        with contextlib.suppress(OSError):  # a run may be at work in it
            total += entry.stat(follow_symlinks=False).st_blocks * 512
    return total


def sha256(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(path: str) -> str:
    """A text that changes when the file, link or folder does."""
    try:
        mode = os.lstat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return "absent"
    if stat.S_ISDIR(mode):
        # A nested repository: merely looking at one rewrites its index.
        inside = (e for e in walk(path) if not e.is_dir(follow_symlinks=False))
        facts = [(e.path, e.stat(follow_symlinks=False)) for e in inside if "/.git/index" not in e.path]
        content = ascii(sorted((name, fact.st_size, fact.st_mtime_ns) for name, fact in facts))
        return hashlib.sha256(content.encode()).hexdigest()
    if stat.S_ISLNK(mode):
        return f"link {os.readlink(path)}"
    return f"{mode:o} {sha256(path) if stat.S_ISREG(mode) else ''}"
