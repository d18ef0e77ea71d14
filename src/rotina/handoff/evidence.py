"""What an exchange's files prove: that a recipient looks at its queue, and that an origin uses answers."""

import re
from datetime import UTC

from rotina.handoff.contract import Poll, fold
from rotina.handoff.documents import instant_of
from rotina.handoff.exchange import Exchange
from rotina.handoff.queue import in_order, survey
from rotina.handoff.trail import Handoff, describe
from rotina.model.errors import InvalidError
from rotina.model.instants import to_datetime


def polls(exchange: Exchange, consumer: str | None = None, since: int = 0) -> list[Poll]:
    """Poll receipts, oldest first. One that cannot be read, or gives no ISO time, proves nothing."""
    earliest = f"EXEC-{to_datetime(since, UTC):%Y%m%dT%H%M%S}"
    dated: list[tuple[int, str, Poll]] = []
    for name in exchange.tree(exchange.polls):
        too_old = re.match(r"EXEC-[0-9]{8}T[0-9]{9}Z", name) and name < earliest
        if too_old or name.startswith(".") or not fold(name).endswith(".json"):
            continue
        try:
            poll = exchange.load(Poll, f"{exchange.polls}/{name}")
        except InvalidError:
            continue
        at = instant_of(poll.at) if poll else None
        if poll and at is not None and at >= since and fold(consumer or poll.consumer) == fold(poll.consumer):
            dated.append((at, name, poll))
    return [poll for *_, poll in sorted(dated, key=lambda each: each[:2])]


def latest_use(exchange: Exchange, *, recipient: str | None = None, origin: str | None = None) -> Handoff | None:
    """The last request, from or to a party, whose answer the origin used and did not refuse."""
    for request_id in sorted(survey(exchange).closed, key=in_order, reverse=True):
        handoff = describe(exchange, request_id)
        wanted = ((recipient, handoff.recipient), (origin, handoff.origin))
        between = all(name is None or fold(name) == fold(party or "") for name, party in wanted)
        if between and handoff.condition == "used" and handoff.answer:
            return handoff
    return None
