"""What runs printed and said. It is in the ledger so that any machine can read it."""

from collections.abc import Sequence

from rotina.ledger.database import Database
from rotina.model.limits import KEPT_OUTPUT_BYTES
from rotina.model.outcome import Piece


def append(db: Database, run_id: int, pieces: Sequence[Piece]) -> None:
    """Store pieces, and drop what is now in neither the first nor the last megabyte."""
    if not pieces:
        return
    db.execute_many(
        "INSERT INTO output (run_id, position, kind, data) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
        [(run_id, piece.position, piece.kind, piece.data) for piece in pieces],
    )
    tail_begins = pieces[-1].position + len(pieces[-1].data) - KEPT_OUTPUT_BYTES
    if tail_begins > KEPT_OUTPUT_BYTES:
        db.execute(
            "DELETE FROM output WHERE run_id = ? AND position >= ? AND position + LENGTH(data) <= ?",
            *(run_id, KEPT_OUTPUT_BYTES, tail_begins),
        )


def read(db: Database, run_id: int, position: int = 0) -> list[Piece]:
    sql = "SELECT position, kind, data FROM output WHERE run_id = ? AND position >= ? ORDER BY position"
    return [Piece(*row) for row in db.rows(sql, run_id, position)]
