"""Tells a failed turn's causes apart."""

import contextlib
import re
from collections.abc import Mapping
from datetime import UTC, datetime, time, tzinfo

from rotina.agents.codex.server import LOGIN_FIX
from rotina.agents.codex.wire import TurnError
from rotina.model.errors import RunError
from rotina.model.instants import MINUTE, to_datetime, to_instant, wall_clock

_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
_LIMITS = (
    "usageLimitExceeded",
    "apiKeySpendLimitExceeded",
    "projectSpendLimitExceeded",
    "organizationSpendLimitExceeded",
)


def explain(error: TurnError, environment: Mapping[str, str]) -> RunError:
    said = " ".join(filter(None, (error.message, error.additional_details)))
    if is_about_login(error):
        return RunError("login", f"Codex's login was refused ({said}). {LOGIN_FIX}")
    if error.codex_error_info in _LIMITS:
        resets_at = reset_time(said, wall_clock(), _zone(environment))
        return RunError("usage-limit", f"Codex says: {said}", resets_at=resets_at)
    return RunError("agent", f"Codex failed: {said}")


def is_about_login(error: TurnError) -> bool:
    match error.codex_error_info:
        case dict() as causes:
            return {"httpStatusCode": 401} in causes.values()
        case cause:
            return cause == "unauthorized" or error.message.startswith("Missing environment variable")


def reset_time(said: str, now: int, zone: tzinfo) -> int | None:
    """From `try again at 7:35 PM`, which is today, or `try again at Jan 5th, 2027 5:35 AM`."""
    found = re.search(r"again at (?:(\w{3}) (\d+)\w\w, (\d{4}) )?(\d+):(\d\d) ([AP])M", said)
    if not found:
        return None
    month, day, year, hour, minute, half = found.groups()
    date = to_datetime(now, zone).date()
    with contextlib.suppress(ValueError):
        if month:
            date = date.replace(int(year), _MONTHS.index(month) + 1, int(day))
        moment = datetime.combine(date, time(int(hour) % 12 + 12 * (half == "P"), int(minute)), zone)
        return to_instant(moment) + MINUTE  # the seconds were cut off
    return None


def _zone(environment: Mapping[str, str]) -> tzinfo:
    """The one in which Codex tells the time."""
    from dateutil import tz

    return tz.gettz(environment.get("TZ") or "/etc/localtime") or UTC
