"""What a phrase says, clause by clause and in any order, before anything is made of it."""

from msgspec import Struct

from rotina.model.errors import InvalidError
from rotina.schedules.phrases import clock, dates
from rotina.schedules.phrases.amounts import UNITS, Amount, amount
from rotina.schedules.phrases.clock import Time
from rotina.schedules.phrases.dates import Dates, Weekdays
from rotina.schedules.phrases.tokens import EXAMPLES, Tokens
from rotina.schedules.phrases.vocabulary import WEEKDAYS

_DAILY = Amount(1, "day", implied=True)
_DAYS_AHEAD = {"yesterday": -1, "today": 0, "tomorrow": 1, "overmorrow": 2}


class Said(Struct):
    every: Amount | None = None
    recurs: bool | None = None  # "every monday"; False for "once"
    on_the_clock: bool = False
    delay: Amount | None = None
    days_ahead: int | None = None
    which: str = ""  # "this" or "next"
    weekdays: Weekdays | None = None
    excepted: Weekdays | None = None
    dates: Dates | None = None
    months: tuple[int, ...] = ()
    times: tuple[Time, ...] = ()
    day_part: str = ""
    marks: tuple[int, ...] = ()
    window: tuple[Time, ...] = ()
    start: "Said | str | None" = None  # a one-off phrase, or an ISO instant

    def note(self, name: str, value: object) -> bool:
        """Record a clause, if one was found. Nothing may be said twice in different ways."""
        if value is None or value == ():
            return False
        if name in self.clauses() and getattr(self, name) != value:
            raise InvalidError(f"it gives {CLAUSE_NAMES[name]} twice. Keep one, or make two tasks.")
        setattr(self, name, value)
        return True

    def clauses(self) -> set[str]:
        blank = Said()
        return {name for name in CLAUSE_NAMES if getattr(self, name) != getattr(blank, name)}

    def allow_only(self, kind: str, *allowed: str) -> None:
        """Refuse a clause that would have no effect."""
        if extra := sorted(self.clauses() - {*allowed}):
            raise InvalidError(f"{CLAUSE_NAMES[extra[0]]} does not go with {kind}. Take one of them out.")


CLAUSE_NAMES = {
    "every": "an interval",
    "recurs": "'every' or 'once'",
    "on_the_clock": "'hourly' or 'on the clock'",
    "delay": "a delay",
    "days_ahead": "a day such as 'tomorrow'",
    "which": "'this' or 'next'",
    "weekdays": "a day of the week",
    "excepted": "'except'",
    "dates": "a date",
    "months": "a month",
    "times": "a time of day",
    "day_part": "a part of the day",
    "marks": "a minute past the hour",
    "window": "a range of hours",
    "start": "a start",
}


def read_clauses(tokens: Tokens) -> Said:
    said = Said()
    if not tokens.peek():
        raise InvalidError(f"it is empty. {EXAMPLES}")
    while tokens.peek():
        if not _clause(tokens, said):
            raise InvalidError(_stuck(tokens))
    return said


def _clause(tokens: Tokens, said: Said) -> bool:
    start = tokens.position
    for read in (_start, _every, _delay, _window, _marks, _days, _times, _day_part):
        tokens.position = start + (start > 0 and tokens.tokens[start] == ",")
        if read(tokens, said):
            return True
    tokens.position = start
    return False


def _stuck(tokens: Tokens) -> str:
    tokens.take(",")
    rest = tokens.rest()
    if tokens.peek() == "until":
        return f"{rest!r} is an end. Give it with --until."
    if tokens.peek() == "now":
        return "'now' is over at once. Start a task by hand with `rotina run`, or write 'in 1 minute'."
    if tokens.peek().isdigit():
        number = tokens.peek()
        return f"the bare number {number} is ambiguous. Write 'at {number}:00', 'in {number} minutes' or the like."
    return f"{rest[:60] or ','!r} is not understood here. {EXAMPLES}"


def _start(tokens: Tokens, said: Said) -> bool:
    if not tokens.take("starting"):
        return False
    if "t" in tokens.peek() and tokens.peek()[0].isdigit():
        return said.note("start", tokens.advance())
    start = Said()
    while tokens.peek() and tokens.peek(tokens.peek() == ",") not in ("every", "hourly", "starting"):
        if not _clause(tokens, start):
            break
    return bool(start.clauses()) and said.note("start", start)


def _every(tokens: Tokens, said: Said) -> bool:
    if tokens.take("once"):
        return said.note("recurs", False)
    if tokens.take("hourly"):
        said.every = None if said.every == _DAILY else said.every
        return said.note("every", Amount(1, "hour")) and said.note("on_the_clock", True)
    if tokens.take("on clock"):
        return said.note("on_the_clock", True)
    if tokens.peek() == "of" and tokens.peek(1) != "every":
        return said.note("every", _portuguese_every(tokens))
    if not tokens.take("every", "on every", "of every"):
        return False
    if tokens.take("other"):
        unit = tokens.take(*UNITS) or ("week" if tokens.peek() in (*WEEKDAYS, "weekend") else "")
        return bool(unit) and said.note("every", Amount(2, unit))
    if _names_days(tokens):
        return said.note("recurs", True)
    every = tokens.attempt(amount)
    if every is None:
        if not (unit := tokens.take(*UNITS)):
            return False
        every = Amount(1, unit, implied=unit in ("day", "week"))
    # "Every day, every 15 minutes": the first adds nothing to the second.
    if said.every == _DAILY and every.unit in UNITS[:3]:
        said.every = None
    elif every == _DAILY and said.every and said.every.unit in UNITS[:3]:
        return said.note("recurs", True)
    return said.note("every", every)


def _names_days(tokens: Tokens) -> bool:
    """After 'every': does a day follow, as in 'every monday' and 'todo dia 5', and not an amount?"""
    if tokens.peek() == "day":
        return tokens.spelling() in ("dia", "dias") and bool(tokens.ahead(dates.dates))
    if tokens.ahead(amount) or (tokens.peek() == "second" and tokens.peek(1) not in (*WEEKDAYS, "and")):
        return False
    return bool(tokens.ahead(dates.dates) or tokens.ahead(dates.weekdays) or tokens.peek() in clock.DAY_PARTS)


def _portuguese_every(tokens: Tokens) -> Amount | None:
    """`de 10 em 10 minutos`, `de meia em meia hora`."""
    tokens.advance()
    count = tokens.advance()
    return amount(tokens) if tokens.take("in") and tokens.peek() == count else None


def _delay(tokens: Tokens, said: Said) -> bool:
    if tokens.take("in", "past"):
        delay = amount(tokens)
        tokens.take("hence")
        return said.note("delay", delay)
    delay = amount(tokens)
    return bool(tokens.take("hence")) and said.note("delay", delay)


def _window(tokens: Tokens, said: Said) -> bool:
    opening = tokens.take("between at", "between", "from", "of")
    first = clock.time_of_day(tokens)
    links: tuple[str, ...] = ("and at", "and a", "and") if opening.startswith("between") else ()
    links += ("to", "until at", "until a", "until", *(("at", "a") if opening == "of" else ()))
    last = clock.time_of_day(tokens) if first and tokens.take(*links) else None
    return bool(first and last) and said.note("window", (first, last))


def _marks(tokens: Tokens, said: Said) -> bool:
    led = tokens.take("at", "on")
    if not led and not tokens.peek().startswith(":") and tokens.peek(1) != "past":
        return False
    return said.note("marks", tuple(tokens.listed(clock.minute_mark)))


def _days(tokens: Tokens, said: Said) -> bool:
    if tokens.take("except"):
        tokens.take("on", "at", "in")
        return said.note("excepted", dates.weekdays(tokens))
    lead = tokens.take("on", "in", "of", "from", "at", "a")
    tokens.take("the")
    if tokens.peek() in _DAYS_AHEAD:
        return said.note("days_ahead", _DAYS_AHEAD[tokens.advance()])
    if which := tokens.take("this", "next"):
        if which == "this" and tokens.peek() in clock.DAY_PARTS:
            return said.note("days_ahead", 0) and said.note("day_part", tokens.advance())
        return said.note("weekdays", dates.weekdays(tokens)) and said.note("which", which)
    is_an_hour = lead == "at" and tokens.peek().isdigit()
    if not is_an_hour and (found := dates.dates(tokens)):
        return said.note("dates", found)
    if days := tokens.attempt(dates.weekdays):
        if tokens.take("coming"):
            said.note("which", "next")
        return said.note("weekdays", days)
    return bool(lead) and said.note("months", dates.months(tokens))


def _times(tokens: Tokens, said: Said) -> bool:
    led = tokens.take("at", "a")
    times = tokens.listed(_listed_time)
    if not times or not (led or times[-1].marked):
        return False
    clock.check_halves(times)
    return said.note("times", tuple(times))


def _listed_time(tokens: Tokens) -> Time | None:
    if tokens.peek(-1) in (",", "and") and not tokens.take("at", "a") and tokens.ahead(dates.dates):
        return None
    return clock.time_of_day(tokens)


def _day_part(tokens: Tokens, said: Said) -> bool:
    return said.note("day_part", clock.day_part(tokens))
