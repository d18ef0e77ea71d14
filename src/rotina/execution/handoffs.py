"""A run that polls an exchange, and a handoff that a run asks for in its verdict."""

import os
from functools import partial
from typing import get_args

from rotina.execution.context import Execution
from rotina.execution.exchanges import fate_of, host_name, open_exchange, unattended
from rotina.execution.handoff_actions import act
from rotina.execution.verdict import HandoffWish
from rotina.handoff.collector import Collector
from rotina.handoff.consumer import Consumer
from rotina.handoff.contract import Outcome, Poll
from rotina.handoff.exchange import Exchange, explained
from rotina.handoff.poll import Worker, troubles
from rotina.handoff.sending import Draft, send
from rotina.ledger import approvals
from rotina.ledger.exchange import was_let_out
from rotina.model.errors import RefusedError, RunError
from rotina.model.permissions import is_within
from rotina.model.text import shorten

_LONGEST_LINE = 2000


def perform(execution: Execution) -> None:
    """Poll once. An action that failed fails the run; what only needs a person makes it a problem."""
    options, outcome, db = execution.options, execution.outcome, execution.db
    exchange = _exchange(execution)
    worker = Worker(
        name=options.consume or options.collect or "",
        host=host_name(execution.home),
        run=execution.run.id,
        due_at=execution.run.due_at,
        scratch=execution.home.path("handoffs", execution.task.id),
        fate=partial(fate_of, db),
        harmless=partial(_is_harmless, execution),
        check=execution.control.check,
        changed=db.wake_schedulers,
        clock=db.now,
    )
    poller = (Consumer if options.consume else Collector)(exchange, worker, partial(act, execution))
    poll = poller.receipt
    try:
        with explained(exchange):
            poller.poll()
    finally:
        outcome.poll = {name: getattr(poll, name) for name in get_args(Outcome)}
        outcome.problems += [shorten(exchange.addressed(line), _LONGEST_LINE) for line in troubles(poll)]
        execution.note(_coverage(poll))
    done = [_done(poll, request_id, options.consume) for request_id in poll.completed]
    outcome.verdict = "finding" if done else "nothing"
    # A trouble that lasts is one inbox item only as long as its words stay the same.
    outcome.summary = "\n".join(done) if done or outcome.problems else _coverage(poll)
    if poller.failure:
        raise RunError(poller.failure.reason, outcome.summary)


def send_wish(execution: Execution, wish: HandoffWish) -> None:
    """It goes to the task's exchange, in the task's name, and authorises only reading and answering."""
    db, mask = execution.db, execution.recorder.secrets.mask
    exchange = _exchange(execution)
    draft = Draft(
        origin=execution.task.name,
        recipient=wish.to,
        ask=mask(wish.ask),
        criterion=mask(wish.criterion),
        inputs=tuple(_own_file(execution, path) for path in wish.inputs),
    )
    with explained(exchange):
        request = send(exchange, draft, db.now(), host_name(execution.home), execution.run.id)
    db.wake_schedulers()
    told = f"Sent {request.id} to {request.recipient}. See `rotina handoff show {request.id}{exchange.option}`."
    execution.outcome.notices.append(" ".join([told, *unattended(db, exchange, request)]))


def _exchange(execution: Execution) -> Exchange:
    """The folder as it was saved: a run that can write beside it must not lead Rotina's own writes elsewhere."""
    saved = execution.options.exchange and execution.path_here(execution.options.exchange)
    exchange = open_exchange(execution.db, saved)
    if exchange.store.root != saved:
        raise RunError(
            "setup",
            f"The exchange {saved} has become a link to {exchange}. If that is meant, save it again with "
            f"`rotina edit {execution.task.name} --exchange DIR`.",
        )
    return exchange


def _own_file(execution: Execution, typed: str) -> str:
    """Rotina copies it from outside the sandbox, so it must be a file that the run itself had."""
    from rotina.execution.confinement import confine

    path = os.path.realpath(os.path.join(execution.folder, typed.replace("\0", "")))
    confinement = confine(execution)
    own = (confinement.folder, confinement.temporary, *confinement.writable)
    if not any(is_within(path, folder) for folder in own) or confinement.access_to(path) == "none":
        raise RefusedError(f"the input {typed} is not in the run's own folders.")
    return path


def _is_harmless(execution: Execution) -> bool:
    may, db = execution.permissions, execution.db
    if may.sandbox != "read-only" or may.network or may.writable or may.allow or may.mcp:
        return False
    return not (approvals.count_grants(db, execution.task.payer) or was_let_out(db, execution.run.id))


def _done(poll: Poll, request_id: str, as_consumer: str | None) -> str:
    told = shorten(poll.reasons.get(request_id, ""), _LONGEST_LINE)
    return f"{request_id} {'answered' if as_consumer else 'collected'}{': ' + told if told else '.'}"


def _coverage(poll: Poll) -> str:
    lists = {"Answered before": poll.reused, "Being worked on": poll.deferred, "Also waiting": poll.others}
    sentences = [poll.coverage, *(f"{label}: {', '.join(names)}" for label, names in lists.items() if names)]
    return shorten(" ".join(f"{sentence}." for sentence in sentences if sentence), _LONGEST_LINE)
