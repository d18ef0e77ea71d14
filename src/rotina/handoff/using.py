"""uso.md: what the origin did with an answer, or why it refused it."""

import re

from msgspec import Struct

from rotina.handoff import documents
from rotina.handoff.answering import Output
from rotina.handoff.contract import USE, Progress, keyword
from rotina.handoff.decision import decide
from rotina.handoff.documents import words
from rotina.handoff.exchange import Exchange, held, unreadable
from rotina.handoff.queue import Found
from rotina.model.errors import InvalidError, RefusedError
from rotina.model.instants import iso
from rotina.model.limits import MAX_HANDOFF_BYTES, check_size

_REFUSED = r"[\W_]*(recusad[ao]|rejeitad[ao]|refused|rejected)(?![a-z])"
_HEADER_LINE = r"[-*\s]*([^\W\d_]+)[*\s]*:[*\s]*(.*)"


class Use(Struct, frozen=True, kw_only=True):
    refused: bool
    note: str
    by: str | None = None
    at: str | None = None


def from_output(output: Output, by: str, now: int) -> Use:
    """What a collector printed: its note, or an object that can also refuse the answer."""
    if isinstance(output, str):
        try:
            value = documents.parse("The output", output)
        except InvalidError:
            value = None
    else:
        value = output
    said = {keyword(key): item for key, item in value.items()} if isinstance(value, dict) else {}
    standing = words(said.get("situacao"))
    refused = _refuses(standing)
    note = words(said.get("uso") or said.get("motivo") or output).strip()
    if keyword(standing) == Progress.FAILED.value:
        raise InvalidError(f"The action's output says that the work failed: {note}")
    return Use(refused=refused, note=note or f"{by} took the answer and printed nothing.", by=by, at=iso(now))


def record(exchange: Exchange, found: Found, use: Use) -> bool:
    """False if a use is on record already."""
    assert found.request is not None
    assert found.answer is not None
    header = {
        "Situação": "recusado" if use.refused else "usado",
        "Tentativa": found.answer.attempt,
        "Autor": use.by,
        "Instante": use.at,
        "Aceitação": words(found.request.acceptance),
        "Demanda": found.request.demand,
    }
    lines = [f"- {key}: {' '.join(value.split())}" for key, value in header.items() if value]
    text = "\n".join([f"# Uso de {found.id} r{found.revision}", "", *lines, "", use.note, ""])
    content = text.encode(errors="replace")
    check_size("The note", len(content), MAX_HANDOFF_BYTES)
    if found.use_path and read(exchange, found) is None:
        exchange.replace(found.use_path, held(content))
        return True
    return exchange.create(found.use_path or f"{found.folder}/{USE}", held(content))


def use_by_hand(exchange: Exchange, found: Found, use: Use) -> None:
    name, step = f"{found.id} r{found.revision}", decide(found)
    if not use.note.strip():
        raise InvalidError("The note is empty. Say how the answer was used, or why it is refused.")
    if found.answer_path is None:
        raise RefusedError(f"{name} has no answer to use yet. See `rotina handoff show {found.id}`.")
    # An answer that cannot be trusted can still be refused.
    if step.move != "reused" and not (use.refused and found.request and found.answer):
        raise RefusedError(f"The answer to {name} cannot be used. {step.reason}")
    if not record(exchange, found, use):
        raise RefusedError(f"{name} has its use on record already, in {found.folder}/{USE}.")


def read(exchange: Exchange, found: Found) -> Use | None:
    """None also for an empty file, which is evidence of nothing."""
    try:
        content = exchange.read(found.use_path) if found.use_path else None
    except OSError as error:
        raise InvalidError(unreadable(str(found.use_path), error)) from None
    lines = documents.decode(str(found.use_path), content or b"").strip().split("\n")
    if lines == [""]:
        return None
    title = lines.pop(0) if lines[0].startswith("#") else ""
    first, _, rest = "\n".join(lines).strip().partition("\n\n")
    matches = [re.fullmatch(_HEADER_LINE, line) for line in first.split("\n")]
    header = {keyword(match[1]): match[2].strip() for match in matches if match}
    if "situacao" not in header:
        return Use(refused=_refuses(title) or _refuses(first), note="\n".join(lines).strip() or title)
    return Use(
        refused=_refuses(header["situacao"]),
        note=(rest if all(matches) and rest else "\n".join(lines)).strip(),
        by=header.get("autor"),
        at=header.get("instante"),
    )


def _refuses(text: str) -> bool:
    return re.match(_REFUSED, keyword(text[:100])) is not None
