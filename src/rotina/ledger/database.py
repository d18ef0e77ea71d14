"""What the ledger needs of a database."""

import contextlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import tzinfo
from typing import Any, Protocol

from rotina.model.errors import LedgerError


class Row(Protocol):
    def __getitem__(self, column: Any, /) -> Any: ...
    def __iter__(self) -> Iterator[Any]: ...


class Database(ABC):
    """One connection, which threads take turns with. Statements use `?`; failures are `LedgerError`s.

    Write transactions run one at a time across all processes, so what is read inside one stays true
    until it commits.
    """

    host: str  # this machine's name in the ledger
    is_shared: bool  # whether other machines use the same ledger
    zone: tzinfo | None = None  # by whose days spending is counted, if not the computer's
    column_types: Mapping[str, str]

    def __init__(self) -> None:
        self._turn = threading.RLock()
        self._writing = False

    @abstractmethod
    def now(self) -> int:
        """The clock that everyone who uses this ledger goes by."""

    @abstractmethod
    def rows(self, sql: str, *values: object) -> Sequence[Row]: ...

    @abstractmethod
    def execute_many(self, sql: str, batch: Iterable[Sequence[object]]) -> None: ...

    @abstractmethod
    def version(self) -> int:
        """The number of the last migration applied."""

    @abstractmethod
    def set_version(self, version: int) -> None: ...

    @abstractmethod
    def back_up(self, path: str) -> None: ...

    @abstractmethod
    def wake_schedulers(self) -> None:
        """Call it after a commit. It carries no authority, and a lost one only costs time."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _begin(self) -> None: ...

    def execute(self, sql: str, *values: object) -> None:
        self.rows(sql, *values)

    def row(self, sql: str, *values: object) -> Row | None:
        found = self.rows(sql, *values)
        return found[0] if found else None

    def value(self, sql: str, *values: object) -> Any:
        found = self.rows(sql, *values)
        return found[0][0] if found else None

    def column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self.rows(sql, *values)]

    def seconds_until(self, instant: int) -> float:
        return (instant - self.now()) / 1000

    @contextlib.contextmanager
    def unsynced(self) -> Iterator[None]:
        """Writes in this block need not wait for the disk, so a power cut may undo them whole."""
        yield

    @contextlib.contextmanager
    def write(self) -> Iterator[None]:
        """All or nothing. A nested block is part of the outer one."""
        with self._turn:
            if self._writing:
                yield
                return
            self._begin()
            self._writing = True
            try:
                yield
                self.execute("COMMIT")
            except BaseException:
                with contextlib.suppress(LedgerError):
                    self.execute("ROLLBACK")
                raise
            finally:
                self._writing = False


def marks(values: Sequence[object]) -> str:
    """Placeholders for an IN list."""
    return ", ".join("?" * len(values))
