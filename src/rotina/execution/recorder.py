"""Keeps a run's output: masked, bounded, and stored while the run goes on."""

import contextlib
import time
from collections import deque

from rotina.ledger import output
from rotina.ledger.database import Database
from rotina.model.errors import LedgerError
from rotina.model.limits import KEPT_OUTPUT_BYTES
from rotina.model.masking import Secrets
from rotina.model.outcome import Piece
from rotina.model.text import shorten
from rotina.model.transcript import Entry, EntryKind

_PIECE_BYTES = 16 * 1024
_LONGEST_ENTRY = 100_000
_PROMPT_SECONDS = 0.05
# Past the first megabyte each write replaces the last, so a flood is stored less often.
_FLOOD_SECONDS = 1.0


class Recorder:
    def __init__(self, db: Database, run_id: int) -> None:
        self.secrets = Secrets()
        self._db = db
        self._run_id = run_id
        self._position = 0
        self._head: list[Piece] = []
        self._tail: deque[Piece] = deque()
        self._store_at: float | None = None

    def output(self, data: bytes) -> None:
        """A command's output, already masked."""
        start = 0
        while start < len(data):
            room = KEPT_OUTPUT_BYTES - self._position
            size = room if 0 < room < _PIECE_BYTES else _PIECE_BYTES
            self._add("output", data[start : start + size])
            start += size

    def note(self, entry: Entry) -> None:
        if entry.text:
            self._add(entry.kind, shorten(self.secrets.mask(entry.text), _LONGEST_ENTRY).encode())

    def patience(self) -> float | None:
        """How long until something should be stored. A short run ends first, and costs no extra commit."""
        return None if self._store_at is None else max(self._store_at - time.monotonic(), 0)

    def store(self) -> None:
        if self._store_at is None:
            return
        self._store_at = time.monotonic() + _FLOOD_SECONDS
        # What cannot be stored now is tried again, and at the latest with the run's end.
        with contextlib.suppress(LedgerError):
            with self._db.write():
                output.append(self._db, self._run_id, [*self._head, *self._tail])
            self._forget()

    def take_unstored(self) -> list[Piece]:
        pieces = [*self._head, *self._tail]
        self._forget()
        return pieces

    def _forget(self) -> None:
        self._head.clear()
        self._tail.clear()
        self._store_at = None

    def _add(self, kind: EntryKind, data: bytes) -> None:
        in_head = self._position < KEPT_OUTPUT_BYTES
        (self._head if in_head else self._tail).append(Piece(self._position, kind, data))
        self._position += len(data)
        while len(self._tail) > 1 and self._tail[1].position <= self._position - KEPT_OUTPUT_BYTES:
            self._tail.popleft()
        if self._store_at is None:
            self._store_at = time.monotonic() + (_PROMPT_SECONDS if in_head else _FLOOD_SECONDS)
