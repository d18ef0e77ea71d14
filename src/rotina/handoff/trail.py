"""A request's condition and its story, derived from its files each time and stored nowhere."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from rotina.handoff import using
from rotina.handoff.contract import ANSWER, TROUBLE, Answer, Progress, Receipt, Standing
from rotina.handoff.decision import decide, decide_use, turns_on_inputs
from rotina.handoff.documents import instant_of, words
from rotina.handoff.exchange import Exchange
from rotina.handoff.queue import Found, check_inputs, look, revisions
from rotina.handoff.using import Use
from rotina.model.errors import InvalidError
from rotina.model.records import moment
from rotina.model.text import storable

Condition = Literal[
    "requested",
    "working",
    "impeded",
    "failed",
    "indeterminate",
    "divergent",
    "answered",
    "used",
    "refused",
    "superseded",
    "voided",
]
Happening = Literal[
    "requested", "working", "impeded", "failed", "indeterminate", "released", "answered", "used", "refused"
]

_CONDITION: dict[str, Condition] = {
    "deferred": "working",
    "impeded": "impeded",
    "failed": "failed",
    "indeterminate": "indeterminate",
    "divergent": "divergent",
}
_HAPPENING: dict[Progress, Happening] = {
    Progress.WORKING: "working",
    Progress.IMPEDED: "impeded",
    Progress.FAILED: "failed",
    Progress.INDETERMINATE: "indeterminate",
}


class Mark(Struct, frozen=True, kw_only=True):
    """One step of a trail."""

    revision: int
    what: Happening
    at: datetime | None  # None where a file written by hand does not say
    by: str | None
    text: str


class InputView(Struct, frozen=True, kw_only=True):
    path: str
    edition: str
    period: str
    sha256: str | None


class AnswerView(Struct, frozen=True, kw_only=True):
    out_of_scope: bool
    result: Any
    file: str | None  # holds the result; relative to the exchange
    attempt: str
    sources: str
    coverage: str
    checks: str
    effects: str
    limits: str
    next_step: str


class UseView(Struct, frozen=True, kw_only=True):
    refused: bool
    note: str
    by: str | None


class Handoff(Struct, frozen=True, kw_only=True):
    """A request as one of its revisions stands, by default the latest."""

    id: str
    revision: int
    condition: Condition
    reason: str | None  # what is wrong, or what it waits for
    needs_attention: bool  # it will not move on until a person does something
    origin: str | None
    recipient: str | None
    exchange: str | None  # None is the ledger
    folder: str  # relative to the exchange
    updated_at: datetime | None
    ask: str = ""
    criterion: str = ""
    acceptance: str = ""
    effects: str = ""
    reserved: str = ""
    demand: str | None = None
    changes: str | None = None
    invalidates: bool | None = None
    inputs: list[InputView] = []
    answer: AnswerView | None = None
    use: UseView | None = None
    unused_answers: list[int] = []  # revisions, earlier ones too, whose answer stands and awaits its use
    trail: list[Mark] = []  # over all revisions, oldest first


def describe(exchange: Exchange, request_id: str, revision: int | None = None, *, thorough: bool = False) -> Handoff:
    """`thorough` also reads the inputs, to tell of an impediment that no poll has met yet."""
    latest = look(exchange, request_id)
    earlier = revisions(exchange.tree(f"{exchange.queue}/{request_id}")) if latest.revision > 1 else {}
    founds = [*(look(exchange, request_id, n) for n in earlier if n < latest.revision), latest]
    if thorough and turns_on_inputs(latest):
        founds[-1] = check_inputs(exchange, latest)
    views = [_view(exchange, found, founds[n + 1 :]) for n, found in enumerate(founds)]
    chosen = views[-1] if revision is None else next((v for v in views if v.revision == revision), None)
    return replace(
        chosen or _view(exchange, look(exchange, request_id, revision), []),
        unused_answers=[view.revision for view in views if view.condition == "answered"],
        trail=[mark for view in views for mark in view.trail],
    )


def _view(exchange: Exchange, found: Found, later: list[Found]) -> Handoff:
    use = None
    try:
        use = using.read(exchange, found)
    except InvalidError as error:
        found = replace(found, faults=(*found.faults, str(error)))
    condition, reason = _condition(found, use, later)
    trail = list(_marks(found, use))
    view = Handoff(
        id=storable(found.id),
        revision=found.revision,
        condition=condition,
        reason=storable(exchange.addressed(reason)) or None,
        needs_attention=_is_stuck(found, condition),
        origin=found.origin,
        recipient=found.recipient,
        exchange=exchange.store.root,
        folder=storable(found.folder),
        updated_at=max((mark.at for mark in trail if mark.at is not None), default=None),
        answer=_answer_view(found, found.answer) if found.answer else None,
        use=UseView(refused=use.refused, note=use.note, by=use.by) if use else None,
        trail=trail,
    )
    if (request := found.request) is None:
        return view
    prose = ("ask", "criterion", "acceptance", "effects", "reserved")
    return replace(
        view,
        **{name: words(getattr(request, name)) for name in prose},
        demand=request.demand,
        changes=words(request.changes) or None,
        invalidates=request.invalidates,
        inputs=[
            InputView(path=each.path, edition=words(each.edition), period=words(each.period), sha256=each.sha256)
            for each in request.inputs
        ],
    )


def _condition(found: Found, use: Use | None, later: list[Found]) -> tuple[Condition, str]:
    if use:
        return "refused" if use.refused else "used", ""
    step, heard = decide(found), decide_use(found)
    if step.move == "reused":
        if voiding := next((each for each in later if each.request and each.request.invalidates), None):
            return "voided", f"Revision {voiding.revision} voids this answer."
        if found.use_path:
            return "answered", f"{found.use_path} is empty. Say in it how the answer was used."
        return "answered", heard.reason
    if later:
        return "superseded", f"Only revision {later[-1].revision} is worked on."
    if step.move != "work":
        return _CONDITION[step.move], step.reason
    if heard.move == "impeded" and found.inputs is None:
        return "impeded", heard.reason
    if (last := found.attempts.current) and last.progress is Progress.FAILED:
        return "failed", f"{words(last.reason)} It will be tried again.".strip()
    return "requested", ""


def _is_stuck(found: Found, condition: Condition) -> bool:
    is_over = condition in ("used", "refused", "superseded", "voided")
    return not is_over and condition != "requested" and decide_use(found).move in TROUBLE


def _answer_view(found: Found, answer: Answer) -> AnswerView:
    prose = ("sources", "coverage", "checks", "effects", "limits", "next_step")
    return AnswerView(
        out_of_scope=answer.standing is Standing.OUT_OF_SCOPE,
        result=answer.result,
        file=answer.file and f"{found.folder}/{answer.file}",
        attempt=answer.attempt,
        **{name: words(getattr(answer, name)) for name in prose},
    )


def _marks(found: Found, use: Use | None) -> Iterator[Mark]:
    def mark(what: Happening, at: str | None, by: str | None, text: object) -> Mark:
        return Mark(revision=found.revision, what=what, at=moment(instant_of(at)), by=by, text=words(text))

    def of_attempts(history: list[Receipt], by: str | None, *, delivered: bool) -> Iterator[Mark]:
        for each in history:
            if delivered and each.progress is Progress.WORKING:
                continue  # it has not got to say that it is done, and may never
            if what := "released" if each.released else _HAPPENING.get(each.progress):
                yield mark(what, each.at, each.by or by, each.reason)

    if request := found.request:
        yield mark("requested", request.at, request.origin, request.changes or request.ask)
    history = found.attempts.history
    yield from of_attempts(history, found.recipient, delivered=found.answer is not None)
    if answer := found.answer:
        at, by = next(((e.at, e.by) for e in history if e.progress is Progress.DONE), (None, None))
        out_of_scope = answer.standing is Standing.OUT_OF_SCOPE
        text = f"Out of scope. {words(answer.limits)}" if out_of_scope else answer.coverage or ANSWER
        yield mark("answered", answer.at or at, by or found.recipient, text)
    yield from of_attempts(found.uses.history, found.origin, delivered=use is not None)
    if use:
        yield mark("refused" if use.refused else "used", use.at, use.by or found.origin, use.note)
