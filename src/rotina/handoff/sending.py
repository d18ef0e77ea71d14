"""Puts a request, or a new revision of one, in the queue: whole, with its inputs, or not at all."""

import io
import os
import posixpath
import re
from collections.abc import Iterable
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from rotina.handoff import documents
from rotina.handoff.contract import ANSWER, INPUTS, QUEUE, REQUEST, Input, Request, fold
from rotina.handoff.exchange import Exchange, cause, held, sha256
from rotina.handoff.queue import Found, check_inputs, look
from rotina.handoff.store import Opener
from rotina.model.errors import InvalidError, RefusedError
from rotina.model.instants import iso
from rotina.model.text import storable

DEFAULT_EFFECTS = "Read the inputs and write the answer; nothing else"

_ID = r"\w(?:[\w.-]{0,62}\w)?"
_OPTION = {"origin": "--from", "recipient": "--to", "ask": "--ask", "criterion": "--criterion"}
_CARRIED_OVER = (*_OPTION, "acceptance", "effects", "reserved", "demand")


class Draft(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What a sender says. A revision keeps from the earlier one whatever is left out."""

    origin: str | None = None
    recipient: str | None = None
    ask: str | None = None
    criterion: str | None = None
    inputs: tuple[str, ...] = ()  # paths of files on this machine
    edition: str | None = None
    period: str | None = None
    acceptance: str | None = None
    effects: str | None = None
    reserved: str | None = None
    demand: str | None = None
    id: str | None = None
    changes: str | None = None
    invalidates: bool = False


def send(exchange: Exchange, draft: Draft, now: int, host: str | None = None, run: int | None = None) -> Request:
    """`host` and `run` name the run that sends it, if one does, so that a chain of runs can be bounded."""
    if draft.id is not None and not re.fullmatch(_ID, draft.id):
        raise InvalidError(
            f"'{draft.id}' cannot name a request's folder. Use up to 64 letters, digits, dots and dashes, "
            "as in PED-001."
        )
    taken = list(exchange.tree(exchange.queue))
    existing = next((name for name in taken if fold(name) == fold(draft.id or "")), None)
    earlier = look(exchange, existing) if existing else None
    earlier = earlier if earlier and earlier.revision else None
    _check_revision(draft, earlier)
    files = _new_inputs(draft) if draft.inputs or not earlier else _earlier_inputs(exchange, draft, earlier)
    while True:
        request = _compose(draft, earlier, existing or draft.id or _next_id(taken), now)
        folder = f"{exchange.queue}/{request.id}/r{request.revision}"
        request.host, request.run = host, run
        request.inputs = [replace(each, path=f"{folder}/{each.path}") for each, _ in files]
        content = documents.encode(request)
        documents.read(Request, "The request", content)
        everything = {each.path: opener for each, opener in files} | {REQUEST: held(content)}
        if exchange.create_folder(folder, everything):
            return request
        if draft.id:
            raise RefusedError(f"Someone has just sent {request.id} r{request.revision}. Look at it first.")
        taken.append(request.id)


def _check_revision(draft: Draft, earlier: Found | None) -> None:
    if earlier is None:
        if draft.changes or draft.invalidates:
            raise InvalidError("--changes and --invalidates are for a revision. Give an earlier request's --id.")
    elif documents.is_blank(draft.changes):
        raise InvalidError(
            f"{earlier.id} exists, so this would be its revision {earlier.revision + 1}. Say what changed "
            "with --changes, and add --invalidates if that voids the earlier answer; or use another --id."
        )
    elif draft.origin and earlier.origin and fold(draft.origin) != fold(earlier.origin):
        raise RefusedError(f"{earlier.id} is {earlier.origin}'s request, not {draft.origin}'s. Use another --id.")


def _compose(draft: Draft, earlier: Found | None, request_id: str, now: int) -> Request:
    before = earlier.request if earlier else None
    given = {name: getattr(draft, name) for name in _CARRIED_OVER}
    said = {name: getattr(before, name) for name in _CARRIED_OVER} if before else {"effects": DEFAULT_EFFECTS}
    said |= {name: value.strip() for name, value in given.items() if not documents.is_blank(value)}
    for text in (*said.values(), draft.changes, draft.edition, draft.period):
        if isinstance(text, str) and storable(text) != text:
            raise InvalidError(f"{storable(text)[:80]!r} is not plain UTF-8 text. Type it again.")
    if missing := [option for name, option in _OPTION.items() if name not in said]:
        raise InvalidError(f"A request cannot be worked on without {', '.join(missing)}. Add that.")
    revision = earlier.revision + 1 if earlier else 1
    return Request(
        **said,
        id=request_id,
        revision=revision,
        answer_path=f"{QUEUE}/{request_id}/r{revision}/{ANSWER}",
        changes=draft.changes,
        invalidates=draft.invalidates if earlier else None,
        at=iso(now),
        unknown=before.unknown if before else {},
    )


def _next_id(taken: Iterable[str]) -> str:
    matches = (re.fullmatch(r"ped-([0-9]{1,18})", fold(name)) for name in taken)
    return f"PED-{max((int(match[1]) for match in matches if match), default=0) + 1:03}"


def _new_inputs(draft: Draft) -> list[tuple[Input, Opener]]:
    sources: list[tuple[Input, Opener]] = []
    for path in draft.inputs:
        if os.path.exists(path) and not os.path.isfile(path):
            raise InvalidError(f"The input {path} is not a plain file. Give each file with its own --input.")
        opener = partial(io.FileIO, path)
        try:
            sources.append((Input(path=path, sha256=sha256(opener)), opener))
        except OSError as error:
            raise InvalidError(f"Cannot read the input {path}: {cause(error)}.") from None
    return _named(draft, sources)


def _earlier_inputs(exchange: Exchange, draft: Draft, earlier: Found) -> list[tuple[Input, Opener]]:
    checked = check_inputs(exchange, replace(earlier, faults=()))
    if checked.faults:
        raise RefusedError(f"{' '.join(checked.faults)} Give this revision its own --input.")
    return _named(draft, [(each, exchange.opener(each.path)) for each in checked.inputs or ()])


def _named(draft: Draft, sources: list[tuple[Input, Opener]]) -> list[tuple[Input, Opener]]:
    """Each input with its path within the revision, told apart even where letter case is not."""
    named: dict[str, tuple[Input, Opener]] = {}
    for each, opener in sources:
        name = storable(posixpath.basename(each.path)).replace("\\", "_").strip()
        path = f"{INPUTS}/{name}"
        if fold(path) in named:
            path = f"{INPUTS}/{len(named) + 1}/{name}"
        edition, period = draft.edition or each.edition, draft.period or each.period
        named[fold(path)] = replace(each, path=path, edition=edition, period=period), opener
    return list(named.values())
