"""An exchange's files, whichever store holds them: names in any spelling, and writes that are read back."""

import contextlib
import errno
import hashlib
import io
import re
import shlex
from collections.abc import Iterator, Mapping
from functools import cached_property, partial

from rotina.handoff import documents
from rotina.handoff.contract import POLLS, QUEUE, fold, keyword
from rotina.handoff.store import Opener, Store, Tree
from rotina.model.errors import InvalidError, RefusedError, RotinaError
from rotina.model.limits import MAX_HANDOFF_BYTES

_DEEPEST = 32


class Exchange:
    def __init__(self, store: Store) -> None:
        self.store = store

    def __str__(self) -> str:
        return self.store.root or "the ledger"

    @property
    def option(self) -> str:
        """What a command needs in order to mean this exchange."""
        return f" --exchange {shlex.quote(self.store.root)}" if self.store.root else ""

    def addressed(self, text: str) -> str:
        """Makes the commands that a text suggests ready to paste. In shared files they name no local path."""
        return re.sub(r"(`rotina handoff [^`]*)`", lambda command: f"{command[1]}{self.option}`", text)

    @cached_property
    def queue(self) -> str:
        return self._top_folder(QUEUE)

    @cached_property
    def polls(self) -> str:
        return self._top_folder(POLLS)

    def tree(self, folder: str, depth: int = 1) -> Tree:
        """As the store's, but a folder that is not there is empty."""
        try:
            return self.store.tree(folder, depth)
        except FileNotFoundError:
            return {}

    def files(self, folder: str) -> list[str]:
        """The paths of all files under a folder, drafts aside."""
        return sorted(path.lstrip("/") for path in _paths(folder, self.tree(folder, _DEEPEST)))

    def locate(self, path: str) -> str | None:
        """How the store spells a path that was typed in another letter case or Unicode form."""
        found = ""
        for name in path.split("/"):
            names = self.tree(found)
            spellings = [name] if name in names else [each for each in names if fold(each) == fold(name)]
            if len(spellings) != 1:
                return None
            found = f"{found}/{spellings[0]}".lstrip("/")
        return found

    def read(self, path: str) -> bytes | None:
        """One of the format's own files: enough of it to tell that it is over the limit."""
        try:
            with self.store.open(path) as file:
                start = file.read(io.DEFAULT_BUFFER_SIZE)
                return start + file.read(MAX_HANDOFF_BYTES) if len(start) == io.DEFAULT_BUFFER_SIZE else start
        except FileNotFoundError:
            return None

    def load(self, kind: type[documents.D], path: str) -> documents.D | None:
        try:
            content = self.read(path)
        except OSError as error:
            raise InvalidError(unreadable(path, error)) from None
        return None if content is None else documents.read(kind, path, content)

    def opener(self, path: str) -> Opener:
        return partial(self.store.open, path)

    def sha256(self, path: str) -> str:
        return sha256(self.opener(path))

    def create(self, path: str, content: Opener) -> bool:
        with content() as source:
            created = self.store.create(path, source)
        if created:
            self._read_back(path, content)
        return created

    def replace(self, path: str, content: Opener) -> None:
        with content() as source:
            self.store.replace(path, source)
        self._read_back(path, content)

    def create_folder(self, folder: str, files: Mapping[str, Opener]) -> bool:
        created = self.store.create_folder(folder, files)
        if created:
            for name, content in files.items():
                self._read_back(f"{folder}/{name}", content)
        return created

    def _read_back(self, path: str, content: Opener) -> None:
        if self.sha256(path) != sha256(content):
            raise ReadBackError(errno.EIO, "it does not read back as it was written", path)

    def _top_folder(self, name: str) -> str:
        """Only in a folder can a person have spelled it another way."""
        try:
            names = self.store.tree("", 1) if self.store.root else {}
        except OSError:
            return name  # whatever is done with it next reports the cause
        return name if name in names else next((n for n in names if keyword(n) == keyword(name)), name)


class ReadBackError(OSError):
    """Someone else wrote the file too, or the store lost the write."""


def held(content: bytes) -> Opener:
    return partial(io.BytesIO, content)


def sha256(content: Opener) -> str:
    summed = hashlib.sha256()
    with content() as file:
        while block := file.read(1 << 16):
            summed.update(block)
    return summed.hexdigest()


def cause(error: OSError) -> str:
    """Tells apart what a person must mend in different ways."""
    if isinstance(error, FileNotFoundError):
        return "not found"
    if isinstance(error, PermissionError):
        return "permission denied"
    if error.errno in (errno.EXDEV, errno.EISDIR, errno.ELOOP, errno.EFBIG):
        return str(error.strerror)
    return f"unavailable ({error.strerror})"


@contextlib.contextmanager
def explained(exchange: Exchange) -> Iterator[None]:
    """Makes whatever goes wrong in an exchange an error for a person."""
    try:
        yield
    except OSError as error:
        where = f"{error.filename} in {exchange}" if error.filename not in (None, str(exchange)) else exchange
        advice = "Check the path; `rotina handoff probe` tries the exchange."
        raise RefusedError(exchange.addressed(f"Cannot use {where}: {cause(error)}. {advice}")) from None
    except RotinaError as error:
        error.args = (exchange.addressed(str(error)),)
        raise


def unreadable(path: str, error: OSError) -> str:
    return f"Cannot read {path}: {cause(error)}."


def _paths(folder: str, tree: Tree) -> Iterator[str]:
    for name, content in tree.items():
        if name.startswith(".rotina-"):
            continue
        if isinstance(content, OSError):
            raise OSError(content.errno, content.strerror, f"{folder}/{name}")
        if content is None:
            yield f"{folder}/{name}"
        else:
            yield from _paths(f"{folder}/{name}", content)
