"""Where an exchange is kept. The protocol needs only this much of a folder or of the ledger."""

from collections.abc import Callable, Mapping
from typing import IO, Protocol

# By name: a folder's content, None for a file, or why a folder could not be listed.
Tree = dict[str, "Tree | OSError | None"]
Opener = Callable[[], IO[bytes]]


class Store(Protocol):
    """Paths are relative and use `/`. Failures are `OSError`s. No reader ever sees half of a write."""

    @property
    def root(self) -> str | None:
        """The folder that holds it, if one does."""

    def tree(self, folder: str, depth: int) -> Tree:
        """What lies in a folder, `depth` levels down. Folders on the last level look empty."""

    def open(self, path: str) -> IO[bytes]: ...

    def replace(self, path: str, content: IO[bytes]) -> None: ...

    def create(self, path: str, content: IO[bytes]) -> bool:
        """False if the file exists. Of any number of callers, one gets True."""

    def create_folder(self, folder: str, files: Mapping[str, Opener]) -> bool:
        """All of the files appear at once. False if the folder exists and holds anything."""

    def remove_folder(self, folder: str) -> None:
        """For a probe's own files. The protocol itself deletes nothing."""
