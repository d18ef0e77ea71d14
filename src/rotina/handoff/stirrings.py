"""What in a request's files calls for a poll, so that a task which waits for an event can be woken."""

from typing import Literal

from msgspec import Struct

from rotina.handoff.attempts import Attempts
from rotina.handoff.contract import Progress, Receipt, Request
from rotina.handoff.decision import Fate, Step, decide, decide_use
from rotina.handoff.documents import digest
from rotina.handoff.queue import Found

Topic = Literal["request", "return"]


class Stirring(Struct, frozen=True):
    state: str  # the same for as long as there is nothing new
    is_work: bool  # a poll would act, and not only report
    can_wait: bool  # a second try, or files that are probably still on their way
    source: Request | Receipt | None  # names the run that brought it about


def stirring(topic: Topic, found: Found, fate: Fate) -> Stirring | None:
    if found.use_path:
        return None
    if topic == "request":
        seen, step = found.attempts, decide(found, fate)
        newest = seen.newest
        is_news = step.move == "divergent" or (step.move == "impeded" and (newest and newest.reason) != step.reason)
        source: Request | Receipt | None = None if newest else found.request
    else:
        seen, step = found.uses, decide_use(found, fate)
        is_news = step.move != "wait" and decide(found).move != "reused"
        source = None if seen.newest else found.attempts.current
    is_work = step.move in ("work", "bury")
    if not (is_work or is_news):
        return None
    can_wait = _is_another_try(seen) or found.recipient is None
    return Stirring(_state(found, seen, step, is_work), is_work, can_wait, source)


def _is_another_try(seen: Attempts) -> bool:
    newest = seen.newest
    return newest is not None and newest.progress is Progress.FAILED and not newest.released


def _state(found: Found, seen: Attempts, step: Step, is_work: bool) -> str:
    # A spared failure, such as an expired login, is no reason to try again at once.
    attempts = sum(not each.spared for each in seen.history) if is_work else None
    return digest([found.request_digest, step.move, step.reason, attempts])[:12]
