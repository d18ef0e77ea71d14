"""A connection to PostgreSQL that answers as SQLite does, never waits without end, and never shows its URL."""

import functools
import itertools
import re
import time
from collections.abc import Callable, Generator, Sequence
from typing import Any, SupportsIndex, TypeVar

from rotina.ledger.membership import NEEDS_EXTRA
from rotina.model.errors import InvalidError, LedgerError

try:
    import psycopg
    from psycopg.adapt import Loader
    from psycopg.conninfo import conninfo_to_dict
    from psycopg.types.numeric import Int8Dumper
    from psycopg.types.string import StrDumperUnknown
except ImportError:
    raise LedgerError(NEEDS_EXTRA) from None

Result = TypeVar("Result")
Failure = psycopg.Error

_LONGEST_SILENCE_SECONDS = 20.0
_PATIENT_SECONDS = 3600
_LOST = psycopg.OperationalError, psycopg.errors.IdleInTransactionSessionTimeout
_DEFAULTS = {"connect_timeout": 5, "application_name": "rotina"}
# The server ends the session of a machine that is cut off, well before others tire of waiting for its lock.
_SESSION = """
    SET search_path = rotina; SET jit = off; SET client_min_messages = error;
    SET default_transaction_isolation = 'read committed';
    SET lock_timeout = '15s'; SET idle_in_transaction_session_timeout = '5s'; SET tcp_user_timeout = '10s';
    SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3
"""


class Address:
    """`name` is the part that may be shown."""

    def __init__(self, url: str) -> None:
        try:
            parts = conninfo_to_dict(url) if url.startswith(("postgresql://", "postgres://")) else None
        except (psycopg.Error, UnicodeError):  # its message would repeat the URL
            parts = None
        host, port, database = (str((parts or {}).get(key) or "") for key in ("host", "port", "dbname"))
        # A password with a bare @ or / in it spills into these.
        if parts is None or "@" in host + port + database or port.strip("0123456789,"):
            raise InvalidError(
                "ROTINA_DATABASE_URL is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE. "
                "In a password, write @ as %40, / as %2F and % as %25."
            )
        self.name = f"{host or 'localhost'}{port and ':'}{port}/{database}"
        self._parts: dict[str, Any] = {**_DEFAULTS, **parts, "client_encoding": "UTF8"}

    def connect(self) -> "Link":
        link = Link.connect(autocommit=True, cursor_factory=psycopg.RawCursor, row_factory=_rows, **self._parts)
        link.prepare_threshold, link.prepared_max = 2, 256
        link.adapters.register_dumper(int, Int8Dumper)
        link.adapters.register_dumper(str, _TextDumper)
        link.adapters.register_loader("numeric", _NumberLoader)
        link.execute(_SESSION, prepare=False)
        return link

    def explained(self, error: psycopg.Error) -> LedgerError:
        cause = error.diag.message_primary or str(error).partition("\n")[0].rpartition("failed: ")[2]
        advice = ""
        if isinstance(error, psycopg.errors.LockNotAvailable):
            advice = "Another program is holding it. `rotina status` lists the workers."
        elif isinstance(error, psycopg.errors.InsufficientPrivilege):
            advice = "Use the role that owns the database."
        elif error.sqlstate is None or isinstance(error, _LOST):
            advice = "Check the server, the network and ROTINA_DATABASE_URL."
        return LedgerError(f"Cannot use the ledger at {self.name}: {cause.rstrip('.')}. {advice}".strip())


class _SilenceError(psycopg.OperationalError):
    pass


def is_timeout(error: psycopg.Error) -> bool:
    return isinstance(error, _SilenceError | psycopg.errors.LockNotAvailable)


class Link(psycopg.Connection[Any]):
    patience = _LONGEST_SILENCE_SECONDS

    @property
    def has_failed(self) -> bool:
        return self.pgconn.transaction_status == psycopg.pq.TransactionStatus.INERROR

    def be_patient(self) -> None:
        """For one long transaction, such as a copy of everything."""
        self.patience = _PATIENT_SECONDS
        self.execute(f"SET LOCAL idle_in_transaction_session_timeout = '{_PATIENT_SECONDS}s'".encode())
        self.execute("SET LOCAL tcp_user_timeout = 0")

    def wait(self, gen: Generator[Any, Any, Result], *args: Any, **kwargs: Any) -> Result:
        try:
            return super().wait(self._impatiently(gen), *args, **kwargs)
        except TimeoutError:
            self.close()
            raise _SilenceError(f"no answer for {self.patience:.0f} seconds") from None

    def _impatiently(self, exchange: Generator[Any, Any, Result]) -> Generator[Any, Any, Result]:
        """TCP's own timers notice neither a frozen server nor a proxy that has lost it."""
        heard_at, ready = time.monotonic(), None
        try:
            while True:
                if ready := (yield exchange.send(ready)):
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > self.patience:
                    raise TimeoutError
        except StopIteration as done:
            result: Result = done.value
            return result


@functools.lru_cache(maxsize=1024)
def numbered(sql: str) -> bytes:
    """`?` as PostgreSQL spells it."""
    numbers = itertools.count(1)
    return re.sub(r"'[^']*'|\?", lambda found: f"${next(numbers)}" if found[0] == "?" else found[0], sql).encode()


class _TextDumper(StrDumperUnknown):
    def dump(self, obj: str) -> bytes:
        """PostgreSQL refuses a NUL, and one stray value must not fail every tick."""
        return obj.replace("\0", "\ufffd").encode()


class _NumberLoader(Loader):
    """A sum of integers comes as a decimal."""

    def load(self, data: Any) -> int | float:
        text = bytes(data)
        return float(text) if b"." in text else int(text)


def _rows(cursor: psycopg.Cursor[Any]) -> Callable[[Sequence[Any]], Any]:
    result = cursor.pgresult
    return _row_class(tuple(map(result.fname, range(result.nfields))) if result else ())


@functools.lru_cache(maxsize=256)
def _row_class(names: tuple[bytes | None, ...]) -> type[tuple[Any, ...]]:
    places = {name.decode(): place for place, name in reversed(list(enumerate(names))) if name}

    class Row(tuple[Any, ...]):
        __slots__ = ()

        def __getitem__(self, column: str | SupportsIndex | slice, /) -> Any:
            return super().__getitem__(places[column] if isinstance(column, str) else column)

    return Row
