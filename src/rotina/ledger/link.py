"""A connection to PostgreSQL that never waits without end, and never shows its URL."""

import time
from collections.abc import Generator
from typing import Any, TypeVar

from rotina.ledger.membership import NEEDS_EXTRA
from rotina.model.errors import InvalidError, LedgerError

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
except ImportError:
    raise LedgerError(NEEDS_EXTRA) from None

Result = TypeVar("Result")
Failure = psycopg.Error
Locked = psycopg.errors.LockNotAvailable

_LONGEST_SILENCE_SECONDS = 20.0
_PATIENT_SECONDS = 3600
_LOST = psycopg.OperationalError, psycopg.errors.IdleInTransactionSessionTimeout
_DEFAULTS = {"connect_timeout": 5, "application_name": "rotina"}
# Statements are planned once, by their indexes: a plan made for an empty queue must still suit a full one.
# The server ends the session of a machine that is cut off, well before others tire of waiting for its lock.
_SESSION = """
    SET search_path = rotina; SET client_min_messages = error; SET default_transaction_isolation = 'read committed';
    SET jit = off; SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off;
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
        link = Link.connect(autocommit=True, cursor_factory=psycopg.RawCursor, **self._parts)
        link.execute(_SESSION)
        return link

    def explained(self, error: psycopg.Error) -> LedgerError:
        cause = error.diag.message_primary or str(error).partition("\n")[0].rpartition("failed: ")[2]
        advice = ""
        if isinstance(error, Locked):
            advice = "Another program is holding it. `rotina status` lists the workers."
        elif isinstance(error, psycopg.errors.InsufficientPrivilege):
            advice = "Use the role that owns the database."
        elif error.sqlstate is None or isinstance(error, _LOST):
            advice = "Check the server, the network and ROTINA_DATABASE_URL."
        return LedgerError(f"Cannot use the ledger at {self.name}: {cause.rstrip('.')}. {advice}".strip())


class _SilenceError(psycopg.OperationalError):
    pass


def is_timeout(error: psycopg.Error) -> bool:
    return isinstance(error, _SilenceError | Locked)


class Link(psycopg.Connection[Any]):
    patience = _LONGEST_SILENCE_SECONDS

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
