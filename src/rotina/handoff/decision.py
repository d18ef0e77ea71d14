"""What a poll does about a request: a pure function of what it found."""

from typing import Literal

from msgspec import Struct

from rotina.handoff.attempts import Attempts
from rotina.handoff.contract import ANSWER, MAX_TRIES, RECEIPT, REQUEST, Outcome, Progress, Receipt, fold
from rotina.handoff.documents import words
from rotina.handoff.queue import Found

# Of the attempt under way. `harmless` is proved stopped, in a sandbox that allowed no effect.
Fate = Literal["alive", "dead", "harmless"]
# `work` claims it and runs the action; `bury` closes a dead attempt, after which the poll decides again.
Move = Outcome | Literal["work", "bury", "wait"]


class Step(Struct, frozen=True):
    move: Move
    reason: str = ""


def decide(found: Found, fate: Fate = "alive") -> Step:
    """For the recipient."""
    attempts, current = found.attempts, found.attempts.current
    if divergence := _divergence(found):
        return Step("divergent", divergence)
    if found.answer_path is None and (hold := _hold(attempts, fate)):
        return hold
    if found.faults:
        return Step("impeded", " ".join(found.faults))
    if found.answer:
        return Step("reused")
    if attempts.mirror_fault:
        return Step("impeded", f"{attempts.mirror_fault} It may be someone's claim; if not, {_release(found.id)}")
    if current and current.progress is Progress.DONE:
        return Step(
            "impeded",
            f"{found.folder}/{RECEIPT} said concluido, but there is no {ANSWER}. If it is still being "
            f"synced, wait; to have it answered again, {_release(found.id)}",
        )
    if declined := _declined(found):
        return Step("impeded", words(declined.reason))
    return _exhausted(attempts) or Step("work")


def decide_use(found: Found, fate: Fate = "alive") -> Step:
    """For the origin, which uses an answer and otherwise only hears how the recipient stands."""
    step = decide(found)
    if step.move == "reused":
        return _hold(found.uses, fate) or _exhausted(found.uses) or Step("work")
    newest = found.attempts.newest
    if step.move == "work" and newest and newest.progress is Progress.IMPEDED:
        return Step("impeded", words(newest.reason))
    return Step("wait") if step.move in ("work", "deferred") else step


def turns_on_inputs(found: Found) -> bool:
    """Whether the recipient's decision needs `check_inputs` first, which reads every input whole."""
    return found.inputs is None and found.answer_path is None and decide(found).move in ("work", "impeded")


def _divergence(found: Found) -> str | None:
    stated = {ANSWER: found.answer, RECEIPT: found.attempts.current}
    for name, file in stated.items():
        if file and (fold(file.request), file.revision) != (fold(found.id), found.revision):
            return (
                f"{found.folder}/{name} is for {file.request} r{file.revision}, not {found.id} "
                f"r{found.revision}. Move it to where it belongs, or send a new revision."
            )
    current = found.attempts.current
    if found.request and current and current.request_digest not in (None, found.request_digest):
        return (
            f"{found.folder}/{REQUEST} was edited after it was worked on. Put it back as it was, or send the "
            "change as a new revision."
        )
    return None


def _hold(attempts: Attempts, fate: Fate) -> Step | None:
    current = attempts.current
    if current and current.progress is Progress.INDETERMINATE:
        reason = words(current.reason) or "An attempt ended with its effects unknown."
        return Step("indeterminate", f"{reason} See what it did, then {_release(attempts.request)}")
    if current is None or current.progress is not Progress.WORKING:
        return None
    if fate == "alive":
        since = f" since {current.at}" if current.at else ""
        return Step("deferred", f"{current.by or 'Someone'} has been working on it{since}.")
    return Step("bury", f"Attempt {current.attempt} ended before it finished.")


def _exhausted(attempts: Attempts) -> Step | None:
    if attempts.failures < MAX_TRIES:
        return None
    last = words(attempts.current and attempts.current.reason)
    return Step("failed", f"It failed {MAX_TRIES} times. {last} To try again, {_release(attempts.request)}")


def _declined(found: Found) -> Receipt | None:
    """The action's own objection, which stands until the request or an input changes."""
    for attempt in reversed(found.attempts.since_release):
        if attempt.progress is Progress.IMPEDED and attempt.request_digest == found.request_digest:
            return attempt if attempt.inputs_digest == found.inputs_digest else None
    return None


def _release(request_id: str) -> str:
    return f"run `rotina handoff release {request_id}`."
