"""What Rotina raises on purpose. Each message names the value, the cause and the next step."""

from collections.abc import Iterable


class RotinaError(Exception):
    """Base of every error that is shown without a traceback."""

    exit_code = 1


class InvalidError(RotinaError):
    """Bad usage or a bad value."""

    exit_code = 2


class RefusedError(RotinaError):
    """A well-formed request that Rotina will not carry out as things stand."""


class NotFoundError(RotinaError):
    """The task, run, item or request that was named does not exist."""


class LedgerError(RotinaError):
    """The ledger is locked, full, unreachable, damaged or from a newer release."""


class RunError(RotinaError):
    """Ends a run as `failed`. The reason is one word for the history; the message is for a person."""

    def __init__(self, reason: str, message: str, *, resets_at: int | None = None) -> None:
        super().__init__(message)
        self.reason = reason
        self.resets_at = resets_at


def did_you_mean(typed: str, known: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing if no known name is close."""
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in known}
    typed = typed[:200].casefold()
    swapped = [name for name in by_folded if len(name) == len(typed) and sorted(name) == sorted(typed)]
    close = swapped or get_close_matches(typed, by_folded, n=1)
    return f" Did you mean '{by_folded[close[0]]}'?" if close else ""
