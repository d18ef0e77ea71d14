"""Turns what an action printed, or a person pasted, into a revision's one answer."""

import re
from typing import Any

from msgspec.structs import replace

from rotina.handoff import attempts, documents
from rotina.handoff.contract import (
    ANSWER,
    PARTS,
    RESULT_FILE,
    Answer,
    Input,
    Progress,
    Standing,
    fold,
    keyword,
)
from rotina.handoff.decision import decide
from rotina.handoff.documents import words
from rotina.handoff.exchange import Exchange, held, sha256
from rotina.handoff.queue import Found, check_file, check_inputs, is_reserved, look
from rotina.handoff.store import Opener
from rotina.model.errors import InvalidError, RefusedError
from rotina.model.instants import iso
from rotina.model.limits import MAX_HANDOFF_BYTES, check_size

Output = str | dict[str, Any]

_TELLING_KEYS = ("resultado", "situacao")


class DeclinedError(Exception):
    """The action says that the request is not enough to work from."""


def read_reply(what: str, output: Output) -> dict[str, Any]:
    """The keys of an answer. Text, or data that has none of them, is the result itself."""
    value: object = output
    if isinstance(output, str):
        if not output.strip():
            raise InvalidError(f"{what} is empty. Give text, or an object with the keys of {ANSWER}.")
        value = _as_data(what, output)
    if isinstance(value, dict) and any(keyword(key) in _TELLING_KEYS for key in value):
        return value
    return {"resultado": value}


def compose(what: str, found: Found, reply: dict[str, Any], attempt: str, now: int) -> Answer:
    """Whatever the reply says of its identity and sources, these are the true ones."""
    said = {keyword(key): value for key, value in reply.items()}
    standing = keyword(words(said.get("situacao")))
    reason = words(said.get("motivo") or said.get("limites")) or "No reason was given."
    if standing == Progress.IMPEDED.value:
        raise DeclinedError(reason)
    if standing == Progress.FAILED.value:
        raise InvalidError(f"{what} says that the work failed: {reason}")
    known = {
        "pedido": found.id,
        "revisao": found.revision,
        "tentativa": attempt,
        "fontes_recebidas": [_source(each) for each in found.inputs or ()],
        "instante": iso(now),
    }
    rest = {key: value for key, value in reply.items() if keyword(key) not in known}
    answer = documents.convert(Answer, what, rest | known)
    if answer.standing is Standing.AVAILABLE and answer.result is None:
        raise InvalidError(f"{what} has no resultado. Fill that in.")
    if answer.standing is Standing.OUT_OF_SCOPE and not (answer.limits or answer.result):
        raise InvalidError(f"{what} is fora_do_escopo, but its limites does not say why. Fill that in.")
    # What could not be read back must not be published: an answer is written only once.
    documents.read(Answer, what, documents.encode(answer))
    return answer


def part(exchange: Exchange, found: Found, answer: Answer) -> Opener | None:
    """The file that an action left among its parts as its result."""
    if answer.file is None:
        return None
    try:
        there = check_file(exchange, Input(path=_file_name(answer)), [f"{found.folder}/{PARTS}"])
    except InvalidError as error:
        raise InvalidError(f"The result file must be in the folder ROTINA_PARTS: {error}") from None
    return exchange.opener(there.path)


def publish(exchange: Exchange, found: Found, number: int, answer: Answer, file: Opener | None) -> bool:
    """False if attempt `number` has lost its place. Its answer is then kept beside the attempt."""
    seen = attempts.read_attempts(exchange, found.attempts)
    if seen.number_of(seen.current) == number:
        if file:
            path = f"{found.folder}/{_file_name(answer)}"
            if fold(path) in {fold(each.path) for each in found.inputs or ()}:
                raise InvalidError(f"The result file {answer.file} has an input's name. Give it another.")
            exchange.replace(path, file)
            answer = replace(answer, result={RESULT_FILE: _file_name(answer), "sha256": sha256(file)})
        if exchange.create(f"{found.folder}/{ANSWER}", held(documents.encode(answer))):
            return True
    exchange.replace(f"{seen.folder}/{number}.{ANSWER}", held(documents.encode(answer)))
    return False


def answer_by_hand(exchange: Exchange, request_id: str, what: str, output: Output, by: str, now: int) -> None:
    """Publish a reply that was made elsewhere, under the same claim that a consumer takes."""
    if isinstance(output, str):
        check_size(what, len(output.encode(errors="replace")), MAX_HANDOFF_BYTES)
    found = check_inputs(exchange, look(exchange, request_id))
    reply = read_reply(what, output)
    _check_addressed(what, found, reply)
    claim = found.attempts.blank(Progress.WORKING, attempts.attempt_id("MANUAL", now), by, now)
    claim = replace(claim, request_digest=found.request_digest)
    try:
        answer = compose(what, found, reply, claim.attempt, now)
    except DeclinedError as objection:
        _check_open(found, despite_faults=True)
        impediment = replace(claim, progress=Progress.IMPEDED, reason=str(objection), inputs_digest=found.inputs_digest)
        if attempts.add(exchange, found.attempts, impediment) is None:
            raise _taken(found) from None
        return
    _check_open(found, despite_faults=answer.standing is Standing.OUT_OF_SCOPE)
    file = None
    if answer.file is not None:
        there = check_file(exchange, Input(path=_file_name(answer)), [found.folder])
        file = exchange.opener(there.path)
    number = attempts.add(exchange, found.attempts, claim)
    if number is None:
        raise _taken(found)
    published = False
    try:
        published = publish(exchange, found, number, answer, file)
    finally:
        ending = replace(claim, progress=Progress.DONE if published else Progress.FAILED, spared=not published)
        attempts.settle(exchange, found.attempts, number, ending)
    if not published:
        raise _taken(found)


def _as_data(what: str, text: str) -> object:
    """A chat assistant wraps its JSON in a fence and a few words; a report may only quote some."""
    inner = documents.unfence(text).strip()
    meant_as_answer = inner.startswith("{") and re.search(r"(?i)[\"'“](resultado|situa..o)[\"'”]\s*:", inner)
    if meant_as_answer:
        return documents.parse(what, text)
    if text.lstrip().startswith(("{", "[", "```")) and text.rstrip().endswith(("}", "]", "```")):
        try:
            return documents.parse(what, text)
        except InvalidError:
            pass
    return text.strip()


def _source(given: Input) -> str:
    return ", ".join(filter(None, [given.path, words(given.edition), words(given.period)]))


def _file_name(answer: Answer) -> str:
    name = answer.file or ""
    if not name or name.startswith(".") or is_reserved(name):
        raise InvalidError(f"A result file cannot be called {answer.file!r}. Give it another name.")
    return name


def _check_addressed(what: str, found: Found, reply: dict[str, Any]) -> None:
    identity = {"pedido": found.id, "revisao": found.revision or 1}
    for key, value in reply.items():
        if keyword(key) in identity and not documents.is_blank(value):
            identity[keyword(key)] = value
    stated = documents.convert(Answer, what, identity)
    if found.revision and (fold(stated.request), stated.revision) != (fold(found.id), found.revision):
        raise RefusedError(
            f"{what} answers {stated.request} r{stated.revision}, but what is open is {found.id} "
            f"r{found.revision}. Get an answer to that."
        )


def _check_open(found: Found, *, despite_faults: bool) -> None:
    name, current, step = f"{found.id} r{found.revision}", found.attempts.current, decide(found)
    if found.answer_path or found.use_path:
        raise RefusedError(f"{name} has an answer already. To get another, the origin sends a new revision.")
    # A claim made by hand is most likely that of whoever wrote this reply.
    claimed = step.move == "deferred" and current is not None and current.host is not None
    if claimed or step.move == "divergent":
        raise RefusedError(f"{name} cannot be answered now. {step.reason}")
    if found.request is None or (found.faults and not despite_faults):
        raise RefusedError(f"{found.id} cannot be answered as it stands. {' '.join(found.faults)}")


def _taken(found: Found) -> RefusedError:
    return RefusedError(f"Someone else has just taken {found.id}. See `rotina handoff show {found.id}`.")
