"""Who may use the web page, the JSON API and the webhooks. A secret is shown once, and only its hash is kept."""

import hashlib
import hmac
import secrets

from rotina.ledger import tokens
from rotina.ledger.tokens import Token, TokenKind
from rotina.model.definition import LONGEST_NAME, is_task_name
from rotina.model.errors import InvalidError, NotFoundError, RefusedError, did_you_mean
from rotina.model.instants import DAY, MINUTE
from rotina.model.quantities import parse_duration
from rotina.service.context import Context

__all__ = ["Token", "TokenKind"]

LINK_LIFE = 10 * MINUTE
SESSION_LIFE = 30 * DAY


def new_link_code(context: Context) -> str:
    """Good for one sign-in."""
    return _issue(context, "link", "", LINK_LIFE)


def sign_in(context: Context, code: str) -> str | None:
    """Trade a link's code for a browser's key. None if it is wrong, old or used."""
    with context.db.write():
        if tokens.kind_of(context.db, _hashed(code), context.now()) != "link":
            return None
        tokens.delete(context.db, "link", _hashed(code))
        return _issue(context, "session", "", SESSION_LIFE)


def sign_out(context: Context, key: str) -> None:
    with context.db.write():
        tokens.delete(context.db, "session", _hashed(key))


def sign_out_everywhere(context: Context) -> None:
    with context.db.write():
        tokens.delete_all(context.db, "session")
        tokens.delete_all(context.db, "link")


def create(context: Context, kind: TokenKind, name: str, expires: str | None = None) -> str:
    """An API token, or the secret of the webhook for the event `name`."""
    if not is_task_name(name):
        raise InvalidError(
            f"'{name[:LONGEST_NAME]}' cannot be a {kind}'s name. Use letters, digits, dots, dashes and underscores."
        )
    with context.db.write():
        if tokens.hash_of(context.db, kind, name, context.now()):
            raise RefusedError(f"There is already a {kind} '{name}'. `rotina web {kind} revoke {name}` ends it.")
        return _issue(context, kind, name, None if expires is None else parse_duration(expires))


def every(context: Context, kind: TokenKind) -> list[Token]:
    return tokens.every(context.db, kind, context.now())


def revoke(context: Context, kind: TokenKind, name: str) -> None:
    with context.db.write():
        hashed = tokens.hash_of(context.db, kind, name, context.now())
        if hashed is None:
            hint = did_you_mean(name, [token.name for token in every(context, kind)])
            raise NotFoundError(f"There is no {kind} '{name}'.{hint} `rotina web {kind} list` shows those there are.")
        tokens.delete(context.db, kind, hashed)


def opens_everything(context: Context, secret: str) -> bool:
    return tokens.kind_of(context.db, _hashed(secret), context.now()) in ("session", "token")


def opens_hook(context: Context, name: str, secret: str) -> bool:
    return opens_everything(context, secret) or hmac.compare_digest(_hook_hash(context, name), _hashed(secret))


def has_signed(context: Context, name: str, body: bytes, signature: str) -> bool:
    """Whether `signature` is GitHub's `sha256=…` of the body, made with the hook's secret.

    HMAC begins by hashing a key that is over 64 bytes long, as every secret is. So the hash is all that it needs.
    """
    key = bytes.fromhex(_hook_hash(context, name))
    expected = f"sha256={hmac.new(key, body, 'sha256').hexdigest()}"
    return bool(key) and hmac.compare_digest(expected.encode(), signature.encode())


def _hook_hash(context: Context, name: str) -> str:
    return (is_task_name(name) and tokens.hash_of(context.db, "hook", name, context.now())) or ""


def _issue(context: Context, kind: TokenKind, name: str, life: int | None) -> str:
    if context.by_agent or context.calling_run:
        raise RefusedError("Only a person gives access to the web page and its API, and not from inside a run.")
    secret = secrets.token_urlsafe(24) if kind == "link" else f"rotina_{kind}_{secrets.token_hex(32)}"
    with context.db.write():
        now = context.now()
        tokens.insert(context.db, _hashed(secret), kind, name, now, None if life is None else now + life)
    return secret


def _hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
