"""What the tests of conversations and events share."""

from rotina.service import events
from tests.support.model import Answer
from tests.support.waiting import eventually


def verdict(kind, summary="", **wishes):
    return Answer({"verdict": kind, "summary": summary, "next_step": None, "follow_up": None, "handoff": None} | wishes)


def ended(rotina, name, count):
    """The task's runs, oldest first, once at least `count` have ended and none is active."""

    def runs():
        found = rotina.history(name)[::-1]
        return len(found) >= count and not any(run.is_active for run in found) and found

    return eventually(runs)


def outcomes(rotina, name=None):
    """What became of each event, oldest first."""
    found = events.recent(rotina.context, name, most=100_000)[::-1]
    return [delivery.outcome for event in found for delivery in event.deliveries if name in (None, delivery.task)]


def held_until(gate):
    """A shell line that ends once the file `gate` exists."""
    return f"until [ -e '{gate}' ]; do sleep 0.02; done"
