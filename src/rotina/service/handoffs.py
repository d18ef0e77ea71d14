"""Sending, following, answering and using requests. `exchange` is a folder, or None for the ledger."""

import contextlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from rotina.execution.exchanges import folder_of, host_name, open_exchange, unattended
from rotina.handoff import answering, evidence, sending, using
from rotina.handoff.contract import Poll
from rotina.handoff.exchange import Exchange, explained
from rotina.handoff.queue import find_id, in_order, look, survey
from rotina.handoff.release import release as release_attempts
from rotina.handoff.sending import Draft
from rotina.handoff.trail import Handoff, describe
from rotina.ledger.exchange import parties
from rotina.model.errors import InvalidError, RefusedError
from rotina.model.instants import iso
from rotina.model.limits import MAX_TEXT_BYTES, check_size
from rotina.scheduler.announcements import Announcer
from rotina.service.context import Context
from rotina.service.reach import holds_private, is_callers
from rotina.service.scheduler import polling

if TYPE_CHECKING:
    from rotina.handoff.probe import Probe

__all__ = ["Draft", "Handoff"]


class Sent(Handoff, frozen=True, kw_only=True):
    notes: list[str]  # who will not take it up here


class Listing(Struct, frozen=True):
    handoffs: list[Handoff]  # in order of id
    left_out: int  # closed ones


class LaidOut(Struct, frozen=True):
    exchange: str
    page: str
    made: list[str]


class Packed(Struct, frozen=True):
    id: str
    file: str
    files: list[str]


class Unpacked(Struct, frozen=True):
    handoffs: list[Handoff]
    written: list[str]


def exchanges(context: Context) -> list[str]:
    """The folders that this ledger's tasks consume or collect from."""
    return sorted({folder for task in parties(context.db) if (folder := folder_of(task))})


def listing(context: Context, exchange: str | None = None, *, most_closed: int = 100) -> Listing:
    """Every request that is open or has an answer still to be used, and the last of the closed ones."""
    with _opened(context, exchange) as opened:
        queue = survey(opened)
        recent = set(sorted(queue.closed, key=in_order, reverse=True)[:most_closed])
        wanted = {*queue.open, *recent}
        described = {each: describe(opened, each) for each in sorted({*wanted, *queue.revised}, key=in_order)}
    shown = [handoff for each, handoff in described.items() if each in wanted or handoff.unused_answers]
    return Listing(shown, len(queue.open) + len(queue.closed) - len(shown))


def show(context: Context, request_id: str, exchange: str | None = None, *, revision: int | None = None) -> Handoff:
    with _opened(context, exchange) as opened:
        return describe(opened, find_id(opened, request_id), revision, thorough=True)


def read_file(
    context: Context, request_id: str, path: str, exchange: str | None = None, *, revision: int | None = None
) -> str:
    """The text of one of a request's inputs, or of its answer's file."""
    with _opened(context, exchange) as opened:
        handoff = describe(opened, find_id(opened, request_id), revision, thorough=True)
        own = [each.path for each in handoff.inputs]
        own += [handoff.answer.file] if handoff.answer and handoff.answer.file else []
        if path not in own:
            raise InvalidError(f"{handoff.id} has no file '{path}'. It has: {', '.join(own) or 'none'}.")
        content = opened.read(opened.locate(path) or path)
    if content is None:
        raise RefusedError(f"{path} is missing from the exchange. Ask {handoff.origin} to send it again.")
    check_size(path, len(content), MAX_TEXT_BYTES)
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidError(f"{path} is not UTF-8 text. `rotina handoff pack {handoff.id}` gets it out.") from None


def wait(
    context: Context,
    request_id: str,
    exchange: str | None = None,
    *,
    until: Literal["answered", "used"] = "answered",
    seconds: float | None = None,
) -> Handoff:
    """As it stands once it has got that far, needs a person, or `seconds` have passed."""
    with _opened(context, exchange) as opened:
        request_id = find_id(opened, request_id)
        for _ in polling(seconds):
            handoff = describe(opened, request_id)
            if handoff.needs_attention or handoff.condition in (until, "used", "refused"):
                break
        return handoff


def send(context: Context, draft: Draft, exchange: str | None = None) -> Sent:
    """A new request or, under an id that exists, its next revision. A folder that is not there is made."""
    if draft.demand and not os.path.exists(context.resolve(draft.demand)):
        raise InvalidError(f"--demand {draft.demand}: there is no such file. Give the demand's own record.")
    draft = replace(draft, inputs=tuple(_input(context, path) for path in draft.inputs))
    with _opened(context, exchange) as opened:
        run = context.calling_run
        with _made_if_missing(opened) as notes:
            request = sending.send(opened, draft, context.now(), host_name(context.home) if run else None, run)
        notes += unattended(context.db, opened, request)
        return Sent(**asdict(_changed(context, opened, request.id)), notes=notes)


def answer(
    context: Context,
    request_id: str,
    reply: str | dict[str, Any],
    exchange: str | None = None,
    *,
    source: str = "The reply",
) -> Handoff:
    """`reply` is text, pasted JSON, or an object with the keys of retorno.json. Errors call it `source`."""
    with _opened(context, exchange) as opened:
        request_id = find_id(opened, request_id)
        answering.answer_by_hand(opened, request_id, source, reply, context.user, context.now())
        return _changed(context, opened, request_id)


def use(
    context: Context,
    request_id: str,
    note: str,
    exchange: str | None = None,
    *,
    refuse: bool = False,
    revision: int | None = None,
) -> Handoff:
    with _opened(context, exchange) as opened:
        request_id = find_id(opened, request_id)
        if not refuse and (handoff := describe(opened, request_id, revision)).condition == "voided":
            raise RefusedError(f"{handoff.reason} Use the latest revision's answer.")
        record = using.Use(refused=refuse, note=note, by=context.user, at=iso(context.now()))
        using.use_by_hand(opened, look(opened, request_id, revision), record)
        return describe(opened, request_id, revision)


def release(context: Context, request_id: str, exchange: str | None = None) -> Handoff:
    if context.by_agent:
        raise RefusedError(f"Only a person can release a request: `rotina handoff release {request_id}`.")
    with _opened(context, exchange) as opened:
        request_id = find_id(opened, request_id)
        release_attempts(opened, look(opened, request_id), context.user, context.now())
        return _changed(context, opened, request_id)


def pack(context: Context, request_id: str, exchange: str | None = None, *, file: str | None = None) -> Packed:
    from rotina.handoff import carrying

    with _opened(context, exchange) as opened:
        request_id = find_id(opened, request_id)
        path = context.resolve(file or f"{request_id}.zip")
        return Packed(request_id, path, carrying.pack(opened, request_id, path))


def unpack(context: Context, file: str, exchange: str | None = None) -> Unpacked:
    from rotina.handoff import carrying

    with _opened(context, exchange) as opened, _made_if_missing(opened):
        ids, written = carrying.unpack(opened, context.resolve(file))
        return Unpacked([_changed(context, opened, each) for each in ids], written)


def init(context: Context, exchange: str, *, origin: str | None = None, recipient: str | None = None) -> LaidOut:
    from rotina.handoff.layout import PAGE, lay_out

    with _opened(context, exchange):
        root = context.resolve(exchange)
        return LaidOut(root, os.path.join(root, PAGE), lay_out(root, origin, recipient))


def probe(context: Context, exchange: str | None = None) -> "Probe":
    from rotina.handoff.probe import probe as try_out

    with _opened(context, exchange) as opened:
        return try_out(opened)


def polls(context: Context, exchange: str | None = None, *, consumer: str | None = None, since: int = 0) -> list[Poll]:
    """A consumer's poll receipts from an instant on, oldest first."""
    with _opened(context, exchange) as opened:
        return evidence.polls(opened, consumer, since)


@contextlib.contextmanager
def _opened(context: Context, exchange: str | None) -> Iterator[Exchange]:
    if exchange is not None and (not exchange.strip() or "\0" in exchange):
        raise InvalidError(f"--exchange {exchange!r} names no folder. Leave it out to use the ledger.")
    folder = exchange and context.resolve(exchange)
    if folder and context.by_agent and not is_callers(context, folder) and folder not in exchanges(context):
        raise RefusedError(
            f"An agent can use only an exchange in its own folder, or one that a task uses; {folder} is "
            "neither. A person can use it from the command line."
        )
    if folder and context.by_agent and holds_private(context, folder):
        raise RefusedError(f"{folder} holds Rotina's state or a task's env file. Use a folder of its own instead.")
    opened = open_exchange(context.db, folder)
    with explained(opened):
        yield opened


@contextlib.contextmanager
def _made_if_missing(exchange: Exchange) -> Iterator[list[str]]:
    """Only the last folder of the path, since more of it missing suggests a drive that is not mounted."""
    root = exchange.store.root
    if root is None or os.path.isdir(root):
        yield []
        return
    with contextlib.suppress(FileExistsError):
        os.mkdir(root)
    try:
        yield [f"Made the exchange {root}, which was not there."]
    finally:
        with contextlib.suppress(OSError):
            os.rmdir(root)  # only if nothing came to be in it


def _input(context: Context, typed: str) -> str:
    """A link keeps its own name, since that is the name that the sender knows."""
    if "\0" in typed:
        raise InvalidError(f"The input {typed!r} names no file.")
    if context.by_agent and not is_callers(context, context.resolve(typed)):
        raise RefusedError(f"An agent can send only files of its own folder, and {typed} is not one.")
    return os.path.join(context.folder or "", os.path.expanduser(typed))


def _changed(context: Context, exchange: Exchange, request_id: str) -> Handoff:
    """Wakes the tasks that wait for this, whether or not the folder gives notifications."""
    handoff = describe(exchange, request_id)
    Announcer(context.home, context.db, exchange).announce([request_id])
    return handoff
