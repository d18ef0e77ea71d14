"""Hashes of the secrets that open this machine's web page, JSON API and webhooks."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from rotina.ledger.database import Database
from rotina.model.records import moment

TokenKind = Literal["link", "session", "token", "hook"]

_GOOD = "host = ? AND (expires_at IS NULL OR expires_at > ?)"


class Token(Struct, kw_only=True):
    name: str
    created_at: datetime
    expires_at: datetime | None


def insert(db: Database, hashed: str, kind: TokenKind, name: str, now: int, expires_at: int | None) -> None:
    db.execute("DELETE FROM tokens WHERE expires_at <= ?", now)
    db.execute(
        "INSERT INTO tokens (hash, kind, name, host, created_at, expires_at) VALUES (?, ?, ?, ?, ?, ?)",
        *(hashed, kind, name, db.host, now, expires_at),
    )


def kind_of(db: Database, hashed: str, now: int) -> TokenKind | None:
    kind: TokenKind | None = db.value(f"SELECT kind FROM tokens WHERE hash = ? AND {_GOOD}", hashed, db.host, now)
    return kind


def hash_of(db: Database, kind: TokenKind, name: str, now: int) -> str | None:
    sql = f"SELECT hash FROM tokens WHERE kind = ? AND name = ? AND {_GOOD}"
    hashed: str | None = db.value(sql, kind, name, db.host, now)
    return hashed


def every(db: Database, kind: TokenKind, now: int) -> list[Token]:
    sql = f"SELECT name, created_at, expires_at FROM tokens WHERE kind = ? AND {_GOOD} ORDER BY name"
    return [
        Token(name=name, created_at=moment(created_at), expires_at=moment(expires_at))
        for name, created_at, expires_at in db.rows(sql, kind, db.host, now)
    ]


def delete(db: Database, kind: TokenKind, hashed: str) -> None:
    db.execute("DELETE FROM tokens WHERE kind = ? AND hash = ?", kind, hashed)


def delete_all(db: Database, kind: TokenKind) -> None:
    db.execute("DELETE FROM tokens WHERE kind = ? AND host = ?", kind, db.host)
