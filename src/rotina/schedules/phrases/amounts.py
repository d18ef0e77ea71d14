"""Amounts of time: `90s`, `1h30`, `an hour and a half`, `meia hora`, `2 weeks`."""

from msgspec import Struct

from rotina.model.errors import InvalidError
from rotina.model.instants import DAY, HOUR, MINUTE, SECOND
from rotina.schedules.phrases.tokens import Tokens

LENGTHS = {"second": SECOND, "minute": MINUTE, "hour": HOUR, "day": DAY, "week": 7 * DAY}
UNITS = (*LENGTHS, "month", "year")
SHORT_UNITS = ("second", "minute", "hour")


class Amount(Struct, frozen=True):
    """A count of one unit. Several units together are counted in seconds."""

    count: int
    unit: str
    implied: bool = False  # "every day" and "weekly", as against "every 1d"

    @property
    def length(self) -> int | None:
        """In milliseconds. Months and years have none."""
        return self.count * LENGTHS[self.unit] if self.unit in LENGTHS else None


def amount(tokens: Tokens) -> Amount | None:
    part = tokens.attempt(_part)
    if part is None:
        return None
    parts = [part]
    while part := tokens.attempt(lambda _: _smaller_part(tokens, parts[-1][1])):
        parts.append(part)
    count, unit = parts[0]
    if len(parts) == 1 and count == int(count):
        return Amount(int(count), unit)
    if unit not in LENGTHS:
        raise InvalidError("months and years are counted whole. Give it in months, weeks or days.")
    milliseconds = round(sum(count * LENGTHS[unit] for count, unit in parts))
    if milliseconds % SECOND:
        raise InvalidError("the smallest step is a second. Give whole seconds.")
    return Amount(milliseconds // SECOND, "second")


def _part(tokens: Tokens) -> tuple[float, str] | None:
    count = _count(tokens)
    unit = "second" if tokens.spelling() == "seg" and tokens.advance() else tokens.take(*UNITS)
    if count is None or not unit:
        return None
    if tokens.take("and a half", "and half"):
        count += 0.5
    return count, unit


def _count(tokens: Tokens) -> float | None:
    if tokens.take("a half", "half a", "half of a", "half"):
        return 0.5
    if tokens.take("a quarter of a", "quarter of a", "a quarter", "quarter", "1 4 th of"):
        return 0.25
    if tokens.take("a"):
        return 1
    whole, _, decimals = tokens.peek().partition(".")
    if not whole.isdigit() or not (decimals or "0").isdigit():
        return None
    if len(decimals) == 3:
        raise InvalidError(f"{tokens.peek()} may be thousands or a fraction. Write it without the point.")
    count = float(tokens.advance())
    if not decimals and tokens.take(", 5"):  # a decimal comma
        return count + 0.5
    return count + 0.5 if tokens.take("and a half") else count


def _smaller_part(tokens: Tokens, larger: str) -> tuple[float, str] | None:
    if larger == "hour" and tokens.spelling(-1) == "h" and len(tokens.peek()) == 2 and tokens.peek(1) not in UNITS:
        minutes = tokens.number()
        return (minutes, "minute") if minutes is not None and minutes < 60 else None
    spelled_out = larger in ("day", "week") and len(tokens.spelling(-1)) > 1
    joined = tokens.take("and", ",") == "and"
    part = _part(tokens)
    if part is None or UNITS.index(part[1]) >= UNITS.index(larger):
        return None
    if spelled_out and not joined and tokens.spelling(-1) == "h":
        raise InvalidError(f"{part[0]:g}h may be a time of day or more hours. Put 'at' or 'and' before it.")
    return part
