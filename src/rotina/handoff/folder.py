"""An exchange kept in a folder, which other people and programs write to as well."""

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from typing import IO

from rotina.handoff.store import Opener, Tree
from rotina.model.permissions import is_within

_FOLDER = os.O_RDONLY | os.O_DIRECTORY
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL
_NO_HARD_LINKS = (errno.EPERM, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS, errno.EMLINK, errno.EXDEV)


class FolderStore:
    """Every path is walked from the root one name at a time, so no link can lead a step outside."""

    def __init__(self, root: str) -> None:
        self.root = os.path.realpath(root)

    def tree(self, folder: str, depth: int) -> Tree:
        with self._folder(folder) as descriptor:
            return _list(descriptor, depth)

    def open(self, path: str) -> IO[bytes]:
        try:
            descriptor = self._open_file(path)
        except OSError as error:
            if error.errno != errno.ELOOP:
                raise
            descriptor = self._open_file(self._resolve(path))
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise OSError(errno.EISDIR, "it is not a plain file", path)
        return os.fdopen(descriptor, "rb")

    def replace(self, path: str, content: IO[bytes]) -> None:
        with self._drafted(path, content) as (folder, draft, name):
            os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)

    def create(self, path: str, content: IO[bytes]) -> bool:
        try:
            with self._drafted(path, content) as (folder, draft, name):
                _name_exclusively(folder, draft, name)
                _sync_folder(folder)
        except FileExistsError:
            return False
        return True

    def create_folder(self, folder: str, files: Mapping[str, Opener]) -> bool:
        above, _, name = folder.rpartition("/")
        draft = _draft_name()
        with self._folder(above, make=True) as parent:
            try:
                for path, opener in files.items():
                    with opener() as content:
                        self.replace(f"{above}/{draft}/{path}", content)
                os.rename(draft, name, src_dir_fd=parent, dst_dir_fd=parent)
                _sync_folder(parent)
            except OSError as error:
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                    raise
                return False
            finally:
                shutil.rmtree(draft, dir_fd=parent, ignore_errors=True)
        return True

    def remove_folder(self, folder: str) -> None:
        shutil.rmtree(os.path.join(self.root, *_names(folder)), ignore_errors=True)

    def make_folder(self, folder: str) -> str:
        """The real path of a folder that is where its name says, with no link on the way."""
        os.close(self._descend(_names(folder), make=True))
        return os.path.join(self.root, folder)

    def _open_file(self, path: str) -> int:
        above, _, name = "/".join(_names(path)).rpartition("/")
        with self._folder(above) as folder:
            # Without O_NONBLOCK, a named pipe in a file's place would hold the poll for ever.
            return os.open(name or ".", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)

    @contextlib.contextmanager
    def _drafted(self, path: str, content: IO[bytes]) -> Iterator[tuple[int, str, str]]:
        """The content, safe on disk under a hidden name in the folder where it belongs."""
        above, _, name = "/".join(_names(path)).rpartition("/")
        draft = _draft_name()
        with self._folder(above, make=True) as folder:
            try:
                with os.fdopen(os.open(draft, _NEW_FILE, 0o666, dir_fd=folder), "wb") as file:
                    shutil.copyfileobj(content, file)
                    file.flush()
                    os.fsync(file.fileno())
                yield folder, draft, name
            finally:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(draft, dir_fd=folder)

    @contextlib.contextmanager
    def _folder(self, path: str, *, make: bool = False) -> Iterator[int]:
        try:
            descriptor = self._descend(_names(path), make)
        except OSError as error:
            if error.errno not in (errno.ELOOP, errno.ENOTDIR):
                raise
            descriptor = self._descend(_names(self._resolve(path)), make)
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    def _descend(self, names: list[str], make: bool) -> int:
        descriptor = os.open(self.root, _FOLDER)
        for name in names:
            parent = descriptor
            try:
                if make:
                    with contextlib.suppress(FileExistsError):
                        os.mkdir(name, dir_fd=parent)
                descriptor = os.open(name, _FOLDER | os.O_NOFOLLOW, dir_fd=parent)
            finally:
                os.close(parent)
        return descriptor

    def _resolve(self, path: str) -> str:
        real = os.path.realpath(os.path.join(self.root, path))
        if not is_within(real, self.root):
            raise _outside(path)
        return os.path.relpath(real, self.root)


def _names(path: str) -> list[str]:
    names = [name for name in path.split("/") if name not in ("", ".")]
    if path.startswith("/") or ".." in names or "\0" in path:
        raise _outside(path)
    return names


def _outside(path: str) -> OSError:
    return OSError(errno.EXDEV, "it leads outside the exchange", path)


def _draft_name() -> str:
    return f".rotina-{os.urandom(8).hex()}.tmp"


def _list(folder: int, depth: int) -> Tree:
    with os.scandir(folder) as entries:
        return {entry.name: _content(folder, entry, depth - 1) for entry in entries}


def _content(folder: int, entry: os.DirEntry[str], depth: int) -> Tree | OSError | None:
    try:
        if not entry.is_dir():
            return None
        if entry.is_symlink():
            return OSError(errno.ELOOP, "it is a link, not a folder of the exchange")
        if not depth:
            return {}
        descriptor = os.open(entry.name, _FOLDER | os.O_NOFOLLOW, dir_fd=folder)
        try:
            return _list(descriptor, depth)
        finally:
            os.close(descriptor)
    except OSError as error:
        return error


def _name_exclusively(folder: int, draft: str, name: str) -> None:
    try:
        os.link(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        # FAT, SMB and most cloud drives: as exclusive, but the file is empty for a moment.
        os.close(os.open(name, _NEW_FILE, 0o666, dir_fd=folder))
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)


def _sync_folder(folder: int) -> None:
    """A claim must outlast a power cut. Some network file systems cannot sync a folder at all."""
    try:
        os.fsync(folder)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise
