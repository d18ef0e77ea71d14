"""What a phrase says, clause by clause and in any order, before anything is made of it."""

from msgspec import Struct

from rotina.model.errors import InvalidError
from rotina.schedules.phrases import clock, dates
from rotina.schedules.phrases.amounts import SHORT_UNITS, UNITS, Amount, amount
from rotina.schedules.phrases.clock import Time
from rotina.schedules.phrases.dates import Dates, Weekdays
from rotina.schedules.phrases.tokens import EXAMPLES, Tokens
from rotina.schedules.phrases.vocabulary import MONTHS, WEEKDAYS

_DAYS_AHEAD = {"yesterday": -1, "today": 0, "tomorrow": 1, "overmorrow": 2}


class Said(Struct):
    every: Amount | None = None  # days or longer
    pace: Amount | None = None  # hours or shorter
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
    "pace": "an interval",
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
    for read in (_every, _delay, _window, _marks, _days, _times, _day_part, _start):
        tokens.position = start + (start > 0 and tokens.tokens[start] == ",")
        if read(tokens, said):
            return True
    tokens.position = start
    return False


def _stuck(tokens: Tokens) -> str:
    tokens.take(",")
    rest = tokens.rest()
    if tokens.peek() in ("until", "for"):
        return f"{rest!r} is an end. Give it with --until, or the number of runs with --limit."
    if tokens.peek() == "and":
        return f"{rest!r} begins a second rule. List the days and then the times, or make two tasks."
    if tokens.peek() == "now":
        return "'now' is over at once. Start a task by hand with `rotina run`, or write 'in 1 minute'."
    if tokens.peek().isdigit():
        number = tokens.peek()
        return f"the bare number {number} is ambiguous. Write 'at {number}:00' or 'in {number} minutes'."
    return f"{rest!r} is not understood here. {EXAMPLES}"


def _start(tokens: Tokens, said: Said) -> bool:
    if not tokens.take("starting", "from"):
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
        return said.note("pace", Amount(1, "hour")) and said.note("on_the_clock", True)
    if tokens.take("on clock"):
        return said.note("on_the_clock", True)
    if tokens.peek() == "of" and tokens.peek(1) != "every":
        return _note_interval(said, _portuguese_every(tokens))
    if not tokens.take("every", "on every", "of every"):
        return False
    if tokens.take("other"):
        unit = tokens.take(*UNITS) or ("week" if tokens.peek() in (*WEEKDAYS, "weekend") else "")
        return bool(unit) and _note_interval(said, Amount(2, unit))
    _check_counting(tokens, said)
    if _names_days(tokens):
        return said.note("recurs", True)
    every = tokens.attempt(amount)
    if every is None:
        if not (unit := tokens.take(*UNITS)):
            return False
        every = Amount(1, unit, implied=unit in ("day", "week"))
    return _note_interval(said, every)


def _note_interval(said: Said, every: Amount | None) -> bool:
    if every and every.count == 0:
        raise InvalidError("an interval of zero never occurs. Give at least 1 second.")
    return said.note("pace" if every and every.unit in SHORT_UNITS else "every", every)


def _check_counting(tokens: Tokens, said: Said) -> None:
    """'Every second Tuesday' is fortnightly to some people and monthly to others."""
    counted = 1 if tokens.peek() == "second" else 2 if tokens.peek(1) == "th" and tokens.peek() != "1" else 0
    within_a_month = said.every or {"month", *MONTHS} & {*tokens.tokens} or tokens.spelling(counted) == "dia_util"
    if counted and tokens.peek(counted) in ("day", "weekday", *WEEKDAYS) and not within_a_month:
        raise InvalidError(
            "it may count from one run to the next, or within each month. "
            "Write 'every 2 days' or 'every 2 weeks on monday', or add 'of the month'."
        )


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
    if tokens.peek(-1).isdigit() and clock.opens_a_date(tokens, -1):
        return False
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
    if tokens.take("from"):
        return _range_of_days(tokens, said)
    lead = tokens.take("on", "in", "of", "at", "a")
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


def _range_of_days(tokens: Tokens, said: Said) -> bool:
    """'From monday to friday' picks days, while 'from monday' alone is a start."""
    start = tokens.position
    for name, read in (("weekdays", dates.weekdays), ("dates", dates.dates), ("months", dates.months)):
        tokens.position = start
        tokens.take("the")
        found = read(tokens)
        if found and tokens.since(start) & {"to", "until"}:
            return said.note(name, found)
    return False


def _times(tokens: Tokens, said: Said) -> bool:
    led = tokens.take("at", "a")
    times = tokens.listed(_listed_time)
    if not times or not (led or times[-1].marked):
        return False
    clock.check_halves(times)
    return said.note("times", tuple(times))


def _listed_time(tokens: Tokens) -> Time | None:
    # In "at 9, 3 March" the 3 is no second time.
    if tokens.peek(-1) in (",", "and") and not tokens.take("at", "a") and clock.opens_a_date(tokens):
        return None
    return clock.time_of_day(tokens)


def _day_part(tokens: Tokens, said: Said) -> bool:
    return said.note("day_part", clock.day_part(tokens))
