"""Times of day: `9`, `09:30`, `9h30`, `5pm`, `half past nine`, `nove e meia da noite`."""

from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from rotina.model.errors import InvalidError
from rotina.schedules.phrases.tokens import Tokens
from rotina.schedules.phrases.vocabulary import MONTHS

DAY_PARTS = ("dawn", "morning", "afternoon", "evening", "night")
# The hours of the 24-hour clock that each word can mean.
_HOURS_OF = {
    "am": range(12),
    "pm": range(12, 24),
    "dawn": range(7),
    "morning": range(12),
    "afternoon": range(12, 21),
    "evening": range(16, 24),
    "night": range(18, 30),
}
_HALF_A_DAY = 12 * 3600
_COUNTED = ("th", "day", "week", "month", "year")


class Time(Struct, frozen=True):
    hour: int
    seconds: int = 0  # after the hour, or before it if negative
    part: str = ""  # am, pm, or a part of the day
    marked: bool = False  # written so that it can only be a time
    exact: bool = False  # written on the 24-hour clock beyond doubt

    @property
    def is_bare(self) -> bool:
        return not self.part and not self.exact

    def of_day(self, part: str = "") -> int:
        """Seconds since the day began: 24 hours or more for the small hours of its night."""
        hour = self.hour
        for word, exact in ((self.part, self.exact), (part, self.exact or bool(self.part))):
            if not word or (hour == 24 and word in ("am", "dawn", "evening")):
                continue
            readings = (hour, hour + 24) if exact else (hour % 12, hour % 12 + 12, hour % 12 + 24)
            fitting = [reading for reading in readings if reading in _HOURS_OF[word]]
            if not fitting:
                raise InvalidError(f"hour {hour} does not go with '{word}'. Use the 24-hour clock, as in 17:30.")
            hour = fitting[0]
        return hour * 3600 + self.seconds


def time_of_day(tokens: Tokens) -> Time | None:
    offset = tokens.attempt(_offset_from_hour)
    named = _named(tokens)
    time = named or _numeric(tokens)
    if time is None:
        return None
    if offset is not None:
        if time.seconds:
            return None
        time = replace(time, seconds=offset * 60, marked=True)
    if tokens.take("oclock"):
        time = replace(time, marked=True)
    if part := tokens.take("am", "pm") or tokens.attempt(day_part):
        time = replace(time, part=part, marked=True, exact=bool(named) or not 0 < time.hour <= 12)
        tokens.take("oclock")
    return time


def day_part(tokens: Tokens) -> str | None:
    tokens.take("in the", "of", "at", "a", "on")
    return tokens.take(*DAY_PARTS) or None


def check_halves(times: list[Time]) -> None:
    """Refuse a bare hour that its neighbour puts in doubt: the 2 of '2 and 5pm', the 5 of '9 to 5'."""
    for earlier, later in pairwise(times):
        first, second = earlier.of_day(), later.of_day()
        on_24_hour_clock = earlier.hour > 12 and not earlier.part
        if earlier.is_bare and later.part and first + _HALF_A_DAY < second:
            doubtful = earlier
        elif later.is_bare and later.hour < 10 and not on_24_hour_clock and second < first < second + _HALF_A_DAY:
            doubtful = later
        else:
            continue
        raise InvalidError(f"it is not clear whether {doubtful.hour} is am or pm. Say which, or write it as 17:00.")


def minute_mark(tokens: Tokens) -> int | None:
    """A place within any hour: `:15`, `15 past`, `minute 15`, `half past`."""
    token = tokens.peek()
    if token.startswith(":") and len(token) == 3:
        minute = int(tokens.advance()[1:])
    elif tokens.take("minute"):
        if (number := tokens.number()) is None:
            return None
        minute = number
    elif (offset := tokens.attempt(_offset_from_hour)) is not None:
        if not tokens.take("the hour") and tokens.peek() != "every" and tokens.attempt(time_of_day):
            return None
        minute = offset % 60
    elif token.isdigit() and tokens.peek(1) == "minute":
        minute = int(tokens.advance())
        tokens.advance()
    else:
        return None
    if minute > 59:
        raise InvalidError(f"an hour has no minute {minute}. Give 0 to 59.")
    return minute


def _offset_from_hour(tokens: Tokens) -> int | None:
    # "10 to 5" is a range of hours, unless something shows that it counts minutes.
    counts_minutes = tokens.spelling() in ("five", "ten", "twenty", "twenty_-_five", "twenty_five")
    counts_minutes &= tokens.peek(-1) == "at"
    if tokens.take("half past"):
        return 30
    if tokens.take("a quarter", "quarter"):
        minutes, counts_minutes = 15, True
    elif (number := tokens.number()) is not None and 0 < number < 60:
        minutes = number
        counts_minutes |= bool(tokens.take("minute"))
    else:
        return None
    if tokens.take("past"):
        return minutes
    if tokens.take("before") or (counts_minutes and tokens.take("to")):
        if tokens.spelling() in ("as", "a", "o"):
            tokens.advance()
        return -minutes
    return None


def _named(tokens: Tokens) -> Time | None:
    name = tokens.take("noon", "midnight", "12 noon", "12 midnight")
    if not name:
        return None
    return Time(12 if name.endswith("noon") else 24, (_minutes_after(tokens, 0) or 0) * 60, marked=True, exact=True)


def _numeric(tokens: Tokens) -> Time | None:
    written = tokens.peek()
    if len(written) == 4 and written.isdigit() and tokens.peek(-1) == "at":
        written = f"{written[:2]}:{written[2:]}"
    digits, *rest = written.replace(".", ":").split(":")
    if not digits.isdigit() or len(digits) > 2 or len(rest) > 2 or any(len(part) != 2 for part in rest):
        return None
    if not all(map(str.isdigit, rest)) or (tokens.peek(1) in _COUNTED and tokens.spelling(1) != "dia"):
        return None
    tokens.advance()
    hour = int(digits)
    marked = bool(tokens.take("hour")) or ":" in written
    if hour > 23 and not marked and tokens.peek(-2) not in ("at", "to", "and"):
        return None  # a day of the month, perhaps
    after = None if rest else tokens.attempt(lambda _: _minutes_after(tokens, hour))
    minute, second, *_ = *map(int, rest), after or 0, 0
    if minute > 59 or second > 59 or (hour, minute, second) > (24, 0, 0):
        raise InvalidError(f"a day has no time {hour}:{minute:02}. Give one from 00:00 to 23:59.")
    exact = hour > 12 or digits.startswith("0") or hour == 0
    return Time(
        hour,
        minute * 60 + second,
        "night" if hour == 24 else "",
        marked=marked or after is not None,
        exact=exact,
    )


def _minutes_after(tokens: Tokens, hour: int) -> int | None:
    """The minutes in `9h30`, `nine thirty`, `nove e meia` and `9 e 45`."""
    if fraction := tokens.take("and half", "and 1 4 th"):
        return 30 if fraction == "and half" else 15
    joined = tokens.spelling() == "e"
    digits, following = tokens.peek(joined), tokens.peek(joined + 1)
    if not digits.isdigit() or len(digits) > 2 or opens_a_date(tokens, joined):
        return None
    if not joined and (len(digits) < 2 or tokens.spelling() == "dez"):
        return None
    minutes = int(digits)
    if 0 < minutes <= 24 and following != "minute" and (joined or tokens.peek(-1) != "hour"):
        if joined and (following == "hour" or minutes % 5 or _follows_between(tokens)):
            return None  # a second hour
        if not tokens.spelling(joined).isalpha() and not digits.startswith("0"):
            raise InvalidError(
                f"{hour} and {minutes} may be one time or two. "
                f"Write {hour}:{minutes:02}, or {hour}:00 and {minutes}:00."
            )
    tokens.position += joined + 1
    tokens.take("minute")
    return minutes


def opens_a_date(tokens: Tokens, ahead: int = 0) -> bool:
    """Whether the number that far from the cursor is a day of the month."""
    following = tokens.peek(ahead + 1)
    return following in ("th", *MONTHS) or (following == "of" and tokens.peek(ahead + 2) in MONTHS)


def _follows_between(tokens: Tokens) -> bool:
    return "between" in (tokens.peek(-2), tokens.peek(-3), tokens.peek(-4))
