"""Seeded random rules against references that share no code with Rotina's calendar."""

import random
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim
from dateutil.rrule import rrulestr

from rotina.model.errors import InvalidError
from rotina.model.instants import DAY, MINUTE, to_datetime, to_instant
from rotina.schedules import Span, as_text, parse, parse_end, parse_instant, shortest_gap, span, upcoming
from rotina.schedules.phrases.vocabulary import MEANINGS

A_MINUTE = timedelta(minutes=1)
NAMES = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
CLOCK_CHANGES = [
    ("Australia/Lord_Howe", "2027-04-03"),
    ("Australia/Lord_Howe", "2027-10-02"),
    ("America/Sao_Paulo", "2017-10-15"),
    ("America/Sao_Paulo", "2018-02-18"),
    ("Europe/Helsinki", "2027-03-28"),
    ("Europe/Helsinki", "2027-10-31"),
    ("America/New_York", "2027-03-14"),
    ("America/New_York", "2027-11-07"),
    ("America/Nuuk", "2027-03-28"),
    ("America/Havana", "2027-11-07"),
    ("Antarctica/Troll", "2027-10-31"),
]


@cache
def wall_clock(zone, day):
    """Each minute of the days around `day`, with what a clock in the zone shows."""
    middle = parse_instant(day, "UTC")
    instants = range(middle - 2 * DAY, middle + 2 * DAY, MINUTE)
    return [(instant, to_datetime(instant, ZoneInfo(zone)).replace(tzinfo=None)) for instant in instants]


def walk(clock, matches, hourly):
    """Watch the clock minute by minute. A daily time runs when the clock first reaches or passes it."""
    found, highest = [], clock[0][1]
    for instant, wall in clock[1:]:
        due = hourly and matches(wall)
        while highest < wall:
            highest += A_MINUTE
            due = due or (not hourly and matches(highest))
        if due:
            found.append(instant)
    return found


def joined(values):
    return ",".join(map(str, values))


def random_rule(chance, start):
    """The same rule in each notation that can say it, a test of the wall clock, and whether it is hourly."""
    days = sorted(chance.sample(range(7), chance.choice([5, 6, 7])))
    minutes = sorted(chance.sample([0, 1, 15, 29, 30, 45, 59], chance.randint(1, 3)))
    hours = sorted(chance.sample([0, 1, 2, 3, 4, 12, 22, 23], chance.randint(1, 4)))
    names = joined(NAMES[day] for day in days)
    cron_days = joined(day + 1 for day in days)
    by_day = f"BYDAY={joined(NAMES[day][:2] for day in days)}"
    kind = chance.choice(["daily", "daily", "hourly", "stride"])
    if kind == "stride":
        step = chance.choice([7, 45, 60, 100, 300])
        texts = [f"DTSTART:{start:%Y%m%dT%H%M%S} RRULE:FREQ=MINUTELY;INTERVAL={step};{by_day}"]
        return (
            texts,
            lambda wall: wall.weekday() in days and (wall - start) // A_MINUTE % step == 0,
            step <= 60,
        )
    if kind == "hourly":
        hours = range(24)
        texts = [
            f"hourly at {joined(f':{minute:02}' for minute in minutes)} on {names}",
            f"{joined(minutes)} * * * {cron_days}",
            f"FREQ=HOURLY;{by_day};BYMINUTE={joined(minutes)}",
        ]
    else:
        texts = [
            f"{names} at {joined(f'{hour:02}:{minute:02}' for hour in hours for minute in minutes)}",
            f"{joined(minutes)} {joined(hours)} * * {cron_days}",
            f"FREQ=WEEKLY;{by_day};BYHOUR={joined(hours)};BYMINUTE={joined(minutes)}",
        ]
    return (
        texts,
        lambda wall: wall.minute in minutes and wall.hour in hours and wall.weekday() in days,
        kind == "hourly",
    )


@pytest.mark.parametrize(("zone", "day"), CLOCK_CHANGES)
def test_every_notation_agrees_with_a_walk_across_a_clock_change(zone, day):
    chance = random.Random(zone + day)
    clock = wall_clock(zone, day)
    (now, start), (end, _) = clock[0], clock[-1]
    for _ in range(25):
        texts, matches, hourly = random_rule(chance, start)
        expected = walk(clock, matches, hourly)
        for text in texts:
            schedule = parse(text, zone, now)
            *found, beyond = upcoming(schedule, now, len(expected) + 1)
            assert (found, beyond > end) == (expected, True), text
            assert upcoming(parse(as_text(schedule), zone, end), now, len(found)) == found, text

            first, until = sorted(chance.randrange(now, end) for _ in range(2))
            most = chance.choice([None, 1, 2, 5, 50])
            owed = [first, *(instant for instant in expected if first < instant <= until)][:most]
            assert span(schedule, first, until, most) == Span(len(owed), owed[-1], [None, *owed][-2]), text


def test_cron_picks_the_days_that_cronsim_does():
    chance = random.Random(1)
    start = datetime(2027, 1, 4, tzinfo=UTC)
    fields = [
        ["0", "*/20", "5-50/15,59"],
        ["9", "*/11", "0,23"],
        ["*", "*", "*/2", "1-31", "13", "29,31", "L", "1,L", "10-20/5"],
        ["*", "*", "jan-mar", "*/5", "2,12"],
        ["*", "*", "*/2", "0-7", "7", "mon-fri", "5L", "1#2", "0#5,3"],
    ]
    for _ in range(300):
        text = " ".join(map(chance.choice, fields))
        expected = [to_instant(moment) for moment in islice(CronSim(text, start), 25)]
        assert upcoming(parse(text, "UTC", to_instant(start)), to_instant(start), len(expected)) == expected, text


def test_an_rrule_picks_the_times_that_dateutil_does():
    chance = random.Random(2)
    now, end = datetime(2027, 1, 4, tzinfo=UTC), datetime(2060, 1, 1, tzinfo=UTC)
    numbered = ["", "BYDAY=2TU", "BYDAY=-1FR,1MO", "BYMONTHDAY=1,-1", "BYMONTHDAY=13;BYDAY=FR", "BYDAY=SA"]
    days_for = {
        "MINUTELY": ["", "BYDAY=MO", "BYHOUR=9,10"],
        "HOURLY": ["", "BYDAY=SA,SU", "BYMINUTE=0,30"],
        "DAILY": ["", "BYDAY=MO,FR", "BYMONTH=3", "BYMONTHDAY=-2,5", "BYHOUR=6,18"],
        "WEEKLY": ["", "BYDAY=TU,SU", "BYDAY=TU,SU;WKST=SU", "BYMONTH=1,6"],
        "MONTHLY": [*numbered, "BYDAY=MO,TU,WE,TH,FR;BYSETPOS=2,-1", "BYMONTHDAY=28,29,30;BYSETPOS=-1"],
        "YEARLY": [f"BYMONTH=3,10;{days}" for days in numbered] + ["", "BYDAY=2MO", "BYMONTHDAY=31"],
    }
    for _ in range(300):
        frequency = chance.choice(list(days_for))
        start = now + chance.randrange(-1000, 60_000) * A_MINUTE
        interval = chance.choice([1, 11, 13] if frequency in ("MINUTELY", "HOURLY") else [1, 2, 3, 5])
        ending = chance.choice(["", "", "COUNT=1500", "UNTIL=20500101T000000Z", "COUNT=7" * (start > now)])
        parts = f"FREQ={frequency};INTERVAL={interval};{chance.choice(days_for[frequency])};{ending}"
        text = f"DTSTART:{start:%Y%m%dT%H%M%S}Z\nRRULE:" + ";".join(filter(None, parts.split(";")))
        moments = takewhile(lambda moment: moment < end, rrulestr(text).xafter(now, 20))
        found = upcoming(parse(text, "UTC", to_instant(now)), to_instant(now), 20)
        assert [instant for instant in found if instant < to_instant(end)] == list(map(to_instant, moments)), text


SEEDS = [
    "every 15 minutes between 9 and 17 on weekdays",
    "hourly at :05 and :20 from 9 to 17 every 1st of march",
    "every 2 weeks on mon , thu at half past nine pm starting 2027-03-01",
    "last friday of the month at 9 and 17:30",
    "daily at 20 , 22 , 0 , 2 , 4 except sunday",
    "every 3 months on the 1st and last day at noon",
    "amanhã às nove e meia da noite",
    "daqui a 1 h 30",
    "3 de março de 2028 às 9 h",
    "*/15 9-17 1,L * 1#2",
    "DTSTART;TZID=Europe/Paris:20270104T090000 FREQ=MONTHLY INTERVAL=2 BYDAY=2TU COUNT=5",
]
ODD_PIECES = f"""
0 00 1 2 5 12 24 29 31 60 99 0900 2027 9999 999999999 {"9" * 500} 1.5 1.2.3 1/2 0/0 13/13 :00 :99 :1.5 :1/2
9:5 24:00 0000-00-00 9999-12-31 0001-01-01t00:00 2027-03-01t09:00z 8999-12-31 * */0 L LW ? 7#9 @ . / ² ٣ ß
\0 \ud800 FREQ=MINUTELY FREQ=YEARLY INTERVAL=999999 UNTIL=00010101 UNTIL=99991231 BYMONTHDAY=0 BYDAY= WKST=9
BYSETPOS=-1 BYHOUR=, DTSTART:1 DTSTART;TZID=../x:20270101
""".split()


def mangled(chance, words):
    pieces = chance.choice(SEEDS).split()
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(pieces) + 1)
        borrowed = chance.choice(SEEDS).split()[chance.randrange(4) :][: chance.randint(1, 4)]
        new = chance.choice([[], [chance.choice(words)], [chance.choice(ODD_PIECES)], borrowed])
        pieces[at : at + chance.randint(0, 3)] = new
    return " ".join(pieces)


@pytest.mark.parametrize("seed", range(4))
def test_mangled_text_is_refused_or_gives_a_sound_schedule(seed):
    chance = random.Random(seed)
    words = [spelling.replace("_", " ") for spelling in MEANINGS]
    zone, now = "America/New_York", parse_instant("2027-03-13", "UTC")
    understood = 0
    for _ in range(1000):
        text = mangled(chance, words)
        with suppress(InvalidError):
            assert parse_end(text, zone, now) > now, text
        try:
            schedule = parse(text, zone, now)
        except InvalidError:
            continue
        understood += 1
        found = upcoming(schedule, now, 10)
        assert now < found[0], text
        assert found == sorted(set(found)), text
        assert (shortest_gap(schedule) is None) == (len(found) == 1), text
        assert upcoming(parse(as_text(schedule), schedule.zone, now + 1), now, 10) == found, text
    assert understood > 50
