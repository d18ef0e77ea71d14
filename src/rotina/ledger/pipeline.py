"""Sends PostgreSQL many statements in one round trip, and reads its answers as SQLite would give them.

Writers take turns, so round trips inside a transaction are what limits a team.
"""

import functools
import itertools
import re
from collections.abc import Callable, Generator, Sequence
from typing import Any, SupportsIndex

from psycopg import errors, pq
from psycopg.adapt import Loader, Transformer
from psycopg.generators import fetch_many, send
from psycopg.pq.abc import PGresult

from rotina.ledger.database import Row
from rotina.ledger.link import Link

_MOST_PREPARED = 1000
_BYTEA, _BIGINT, _DOUBLE, _INFERRED = 17, 20, 701, 0
_TYPES = {int: _BIGINT, bool: _BIGINT, float: _DOUBLE, bytes: _BYTEA, bytearray: _BYTEA, memoryview: _BYTEA}


class Pipeline:
    """After any failure its link is closed, so no later statement runs outside the transaction that it was for."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.waiting: list[tuple[str, tuple[int, ...], list[Any]]] = []
        self._names: dict[tuple[str, tuple[int, ...]], bytes] = {}
        link.adapters.register_loader("numeric", _NumberLoader)
        self._reader = Transformer(link)

    def add(self, sql: str, values: Sequence[object] = ()) -> None:
        types = tuple([_TYPES.get(type(value), _INFERRED) for value in values])
        self.waiting.append((sql, types, list(map(_encoded, values))))

    def flush(self) -> Sequence[Row]:
        """Returns the rows of the last statement."""
        try:
            last = self.link.wait(self._exchange())
        except BaseException:
            self.link.close()
            raise
        if not last.ntuples:
            return ()
        self._reader.set_pgresult(last)
        return self._reader.load_rows(0, last.ntuples, _row_class(tuple(map(last.fname, range(last.nfields)))))

    def _exchange(self) -> Generator[Any, Any, PGresult]:
        statements, self.waiting = self.waiting, []
        if self.link.closed:
            raise errors.OperationalError("the connection was lost")
        connection, expected = self.link.pgconn, len(statements)
        connection.enter_pipeline_mode()
        for sql, types, values in statements:
            if (name := self._names.get((sql, types))) is None:
                connection.send_prepare(name := self._name(sql, types), _numbered(sql), types)
                expected += 1
            connection.send_query_prepared(name, values, [kind == _BYTEA for kind in types])
        connection.pipeline_sync()
        yield from send(connection)
        last: PGresult
        for _ in range(expected):
            last, *_ = yield from fetch_many(connection)
            if last.status == pq.ExecStatus.FATAL_ERROR:
                raise errors.error_from_result(last)
        yield from fetch_many(connection)  # the end of the batch
        connection.exit_pipeline_mode()
        return last

    def _name(self, sql: str, types: tuple[int, ...]) -> bytes:
        """An empty name is for one use."""
        if len(self._names) >= _MOST_PREPARED:
            return b""
        return self._names.setdefault((sql, types), f"{sql.split()[0]}-{len(self._names)}".encode())


def _encoded(value: object) -> bytes | None:
    if isinstance(value, str):  # PostgreSQL refuses a NUL, and one stray value must not fail every tick
        return value.replace("\0", "\ufffd").encode()
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    return None if value is None else b"%d" % value if isinstance(value, int) else repr(value).encode()


def _numbered(sql: str) -> bytes:
    numbers = itertools.count(1)
    spelled = re.sub(r"--.*|'[^']*'|\?", lambda found: f"${next(numbers)}" if found[0] == "?" else found[0], sql)
    return spelled.encode()


class _NumberLoader(Loader):
    """A sum of integers comes as a decimal."""

    def load(self, data: Any) -> int | float:
        text = bytes(data)
        return float(text) if b"." in text else int(text)


@functools.lru_cache(maxsize=256)
def _row_class(names: tuple[bytes | None, ...]) -> Callable[[Sequence[Any]], Row]:
    places = {name.decode(): place for place, name in reversed(list(enumerate(names))) if name}

    class NamedRow(tuple[Any, ...]):
        __slots__ = ()

        def __getitem__(self, column: str | SupportsIndex | slice, /) -> Any:
            return super().__getitem__(places[column] if isinstance(column, str) else column)

    return NamedRow
