"""A person's word that the earlier attempts are over, and that the request may be taken up again."""

from msgspec.structs import replace

from rotina.handoff import attempts
from rotina.handoff.contract import Progress
from rotina.handoff.exchange import Exchange
from rotina.handoff.queue import Found
from rotina.model.errors import RefusedError


def release(exchange: Exchange, found: Found, by: str, now: int) -> None:
    """It takes the next number, so an attempt that still lives can no longer publish."""
    seen = found.uses if found.answer_path else found.attempts
    if found.use_path or not (seen.since_release or seen.mirror_fault):
        raise RefusedError(
            f"Nothing holds {found.id} r{found.revision}, so there is nothing to release. "
            f"See `rotina handoff show {found.id}`."
        )
    record = seen.blank(Progress.FAILED, attempts.attempt_id("MANUAL", now), by, now)
    record = replace(record, released=True, reason=f"Released by {by}; it may be taken up again.")
    if attempts.add(exchange, seen, record) is None:
        raise RefusedError(f"{found.id} has just changed. See `rotina handoff show {found.id}`, and try again.")
