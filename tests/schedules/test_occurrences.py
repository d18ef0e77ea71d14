"""Known answers: clock changes, cron's and the RFC's corners, long stretches, and the stored form."""

import subprocess
import sys

import msgspec
import pytest

from rotina.model.errors import InvalidError
from rotina.model.instants import DAY, HOUR, MINUTE, SECOND
from rotina.model.schedule import Schedule
from rotina.schedules import Span, as_text, next_after, parse, parse_instant, shortest_gap, span, upcoming

FRIDAYS = "FREQ=WEEKLY;BYDAY=FR;BYHOUR=16;BYMINUTE=0"
HELSINKI, NEW_YORK = "Europe/Helsinki", "America/New_York"


def utc(text):
    return parse_instant(text if text[4] == "-" else f"2027-{text}", "UTC")


@pytest.mark.parametrize(
    ("text", "zone", "now", "expected"),
    [
        (FRIDAYS, "Europe/Paris", "01-07", "01-08 15:00"),
        (FRIDAYS, "Europe/Paris", "06-03", "06-04 14:00"),
        ("30 * * * *", HELSINKI, "10-31", "10-31 00:30, 10-31 01:30, 10-31 02:30"),
        ("hourly at :30", HELSINKI, "10-31", "10-31 00:30, 10-31 01:30, 10-31 02:30"),
        ("FREQ=HOURLY;BYMINUTE=30", HELSINKI, "10-31", "10-31 00:30, 10-31 01:30, 10-31 02:30"),
        ("30 3 * * *", HELSINKI, "10-31", "10-31 00:30, 11-01 01:30"),
        ("30 3 * * *", HELSINKI, "10-31 01:10", "11-01 01:30"),
        ("30 2 * * *", NEW_YORK, "03-14 06:30", "03-14 07:00, 03-15 06:30"),
        ("daily at 2, 2:30 and 3", NEW_YORK, "03-14 06:30", "03-14 07:00, 03-15 06:00"),
        ("30 * * * *", NEW_YORK, "03-14 06:00", "03-14 06:30, 03-14 07:30"),
        ("*/15 2 * * *", NEW_YORK, "03-14 06:00", "03-14 07:00, 03-15 06:00"),
        ("every 2 hours", NEW_YORK, "03-14 06:00", "03-14 08:00, 03-14 10:00"),
        ("2027-03-14 02:30", NEW_YORK, "03-01", "03-14 07:00"),
        ("2027-11-07 01:30", NEW_YORK, "03-01", "11-07 05:30"),
        ("daily at 23:30 and 00:00", "America/Nuuk", "03-27 12:00", "03-28 01:00, 03-29 00:30"),
        ("daily at 9", "Pacific/Apia", "2011-12-29 20:00", "2011-12-30 10:00, 2011-12-30 19:00"),
        ("monthly on 31 at 9", "UTC", "02-15", "02-28 09:00, 03-31 09:00, 04-30 09:00"),
        ("monthly on 31 at 9", "UTC", "2028-02-15", "2028-02-29 09:00"),
        ("monthly on 30 and 31 at 9", "UTC", "02-15", "02-28 09:00, 03-30 09:00"),
        ("0 9 31 * *", "UTC", "02-15", "03-31 09:00, 05-31 09:00"),
        ("30 7 * * 0", "UTC", "01-04", "01-10 07:30"),
        ("30 7 * * 7", "UTC", "01-04", "01-10 07:30"),
        ("0 9 * * 1-5", "America/Sao_Paulo", "01-08 10:00", "01-08 12:00, 01-11 12:00"),
        ("0 0 13 * FRIDAY", "UTC", "01-04", "01-08, 01-13, 01-15"),
        ("0 0 */2 * 5", "UTC", "01-04", "01-15, 01-29"),
        ("0 0 1-31 * 5", "UTC", "01-04", "01-05, 01-06"),
        ("0 0 30 2 1", "UTC", "01-04", "02-01, 02-08"),
        ("0 0 29 2 */7", "UTC", "2089-01-01", "2128-02-29"),
        ("FREQ=DAILY;BYHOUR=9", "UTC", "01-04 08:37", "01-04 09:00"),
        ("FREQ=YEARLY;BYDAY=-1FR;BYHOUR=0", "UTC", "01-04", "12-31"),
        ("DTSTART:19700101T000000\nRRULE:FREQ=MINUTELY;INTERVAL=1440", "UTC", "01-04 01:00", "01-05"),
        ("DTSTART;TZID=Asia/Tokyo:20270201T090000\r\nRRULE:FREQ=DAILY", "UTC", "01-04", "02-01, 02-02"),
        ("rrule:freq=daily; dtstart=20270201T090000Z;", NEW_YORK, "01-04", "02-01 09:00"),
    ],
)
def test_the_next_occurrences(text, zone, now, expected):
    instants = [utc(instant) for instant in expected.split(", ")]
    assert upcoming(parse(text, zone, utc(now)), utc(now), len(instants)) == instants


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("FREQ=DAILY;COUNT=2", "01-05 09:00, 01-06 09:00"),
        ("DTSTART:20270103T100000 RRULE:FREQ=DAILY;COUNT=3", "01-04 10:00, 01-05 10:00"),
        ("FREQ=DAILY;UNTIL=20270106", "01-05 09:00, 01-06 09:00"),
        ("FREQ=DAILY;UNTIL=20270106T090000Z", "01-05 09:00, 01-06 09:00"),
        ("FREQ=DAILY;UNTIL=20270106T085959", "01-05 09:00"),
    ],
)
def test_a_rule_with_an_end_runs_out(text, expected):
    now = utc("01-04 09:00")
    instants = [utc(instant) for instant in expected.split(", ")]
    schedule = parse(text, "UTC", now)
    assert upcoming(schedule, now, 9) == instants
    assert span(schedule, instants[0], utc("2030-01-01")).count == len(instants)
    assert upcoming(parse(as_text(schedule), "UTC", now + MINUTE), now, 9) == instants


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("FREQ=MINUTELY;INTERVAL=10;BYMINUTE=5", "never occurs"),
        ("0 0 30 2 *", "never occurs"),
        ("FREQ=DAILY;INTERVAL=0", "never occurs"),
        ("FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30", "never occurs"),
        ("FREQ=DAILY;UNTIL=20200101", "between now and its UNTIL"),
        ("DTSTART:20200101T090000 RRULE:FREQ=DAILY;COUNT=3", "COUNT is in the past"),
        ("FREQ=DAILY;COUNT=2;UNTIL=20300101", "cannot go together"),
        ("FREQ=SECONDLY", "FREQ must be"),
        ("FREQ=DAILY;BYSECOND=30", "whole minutes"),
        ("FREQ=YEARLY;BYWEEKNO=3", "'BYWEEKNO' is not supported"),
        ("RRULE:FREQ=DAILY\nEXDATE:20270105T090000", "'EXDATE' is not supported"),
        ("FREQ=DAILY;BYHOUR=9;BYHOUR=10", "given twice"),
        ("FREQ=DAILY;BYHOUR=24", "from 0 to 23"),
        ("FREQ=WEEKLY;BYDAY=2TU", "needs FREQ=MONTHLY"),
        ("FREQ=WEEKLY;BYDAY=MO,TU;BYSETPOS=1", "within a month"),
        ("DTSTART;TZID=Mars/Olympus:20270101T090000 RRULE:FREQ=DAILY", "not a time zone"),
        ("0 0 9 * * *", "not 6"),
        ("0 9 * *", "not 4"),
        ("60 * * * *", "'60' is not a valid minute"),
        ("0 9 * * 5-1", "'5-1' is not a valid day-of-week"),
        ("@reboot", "--on start"),
        ("@dialy", "Did you mean '@daily'"),
    ],
)
def test_a_bad_rule_is_refused_by_cause(text, cause):
    with pytest.raises(InvalidError, match=cause):
        parse(text, "UTC", utc("01-04 09:00"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (FRIDAYS, "Fridays at 16:00"),
        ("* * * * *", "every minute on the clock"),
        ("0 9-17 * * *", "every hour from 09:00 to 17:00"),
        ("* 9,14 * * *", "every minute from 09:00 to 09:59 and from 14:00 to 14:59"),
        ("0 9 1,15 * 1", "on the 1st and 15th of the month and on Mondays at 09:00"),
        ("0 9 31 * *", "monthly on the 31st at 09:00 (not in a month that lacks the day)"),
        ("FREQ=HOURLY;INTERVAL=5", "every 5 hours at :00, starting 2027-01-04 at 09:00"),
        ("FREQ=MONTHLY;BYDAY=FR;BYMONTHDAY=13", "monthly on the 13th when that falls on Fridays at 09:00"),
        ("FREQ=DAILY;UNTIL=20270301T090000Z", "daily at 09:00, until 2027-03-01 at 09:00"),
        ("tomorrow at 9", "once on Tuesday 2027-01-05 at 09:00"),
    ],
)
def test_words(text, words):
    assert parse(text, "UTC", utc("01-04 09:00")).words == words


def test_an_interval_keeps_to_its_anchor():
    now = utc("01-04") + 123
    schedule = parse("every 10m", "UTC", now)
    assert next_after(schedule, now - DAY) == now + 10 * MINUTE
    assert next_after(schedule, now + 10 * MINUTE) == now + 20 * MINUTE
    assert next_after(schedule, now + 25 * MINUTE) == now + 30 * MINUTE


@pytest.mark.parametrize(("text", "step"), [("* * * * *", MINUTE), ("hourly", HOUR), ("every 1s", SECOND)])
def test_a_century_is_counted_exactly(text, step):
    first, until = utc("01-04"), utc("2127-01-04")
    schedule = parse(text, NEW_YORK, first - step)
    assert span(schedule, first, until) == Span((until - first) // step + 1, until, until - step)
    assert span(schedule, first, until, most=3) == Span(3, first + 2 * step, first + step)


def test_a_stored_due_time_counts_though_the_rule_has_moved():
    first = utc("01-05 09:00")
    travelled = msgspec.structs.replace(parse("daily at 9", "UTC", first - HOUR), zone=NEW_YORK)
    assert span(travelled, first, first) == Span(1, first, None)
    assert span(travelled, first, first + 5 * HOUR) == Span(2, first + 5 * HOUR, first)
    assert span(parse("in 1h", "UTC", first - HOUR), first, first + DAY) == Span(1, first, None)


@pytest.mark.parametrize(
    ("text", "gap"),
    [
        ("in 1h", None),
        ("FREQ=MINUTELY;COUNT=1", None),
        ("every 90s", 90 * SECOND),
        ("hourly", HOUR),
        ("daily at 2:30 and 3:30", HOUR),
        ("daily at 00:10 and 23:50", 20 * MINUTE),
        ("mondays at 00:10 and 23:50", DAY - 20 * MINUTE),
        ("0 0 1,28 * *", DAY),
        ("FREQ=MINUTELY;INTERVAL=7", 7 * MINUTE),
    ],
)
def test_the_shortest_gap(text, gap):
    assert shortest_gap(parse(text, NEW_YORK, utc("03-13"))) == gap


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("in 1s", '{"kind":"once","at":1000}'),
        ("every 1s", '{"kind":"interval","every":1000}'),
        ("* * * * *", '{"kind":"calendar","times":[{}],"days":{},"steady":true,"source":"* * * * *"}'),
        (
            "every 2 weeks on friday at 9",
            '{"kind":"calendar","times":[{"hours":[9],"minutes":[0]}],"days":{"weekdays":[[4,0]]},'
            '"stride":{"every":2,"unit":"week"},"start":"1970-01-02T00:00:00"}',
        ),
    ],
)
def test_the_stored_form_stays_as_released(text, rule):
    stored = f'{{"rule":{rule},"zone":"UTC","anchor":0,"words":""}}'
    schedule = msgspec.structs.replace(parse(text, "UTC", 0), words="")
    assert msgspec.json.decode(stored, type=Schedule) == schedule
    assert msgspec.json.encode(schedule).decode() == stored


def test_readers_are_loaded_only_when_needed():
    program = (
        "import sys, rotina.schedules, rotina.zones\n"
        "assert 'rotina.schedules.phrases' not in sys.modules\n"
        "rotina.schedules.parse('weekdays at 9', rotina.zones.local_zone(), 0)\n"
        "print(*{'cronsim', 'dateutil', 'tzlocal', 'difflib'} & {*sys.modules})"
    )
    result = subprocess.run([sys.executable, "-c", program], env={"TZ": "UTC"}, capture_output=True, text=True)
    assert (result.returncode, result.stdout.strip(), result.stderr) == (0, "", "")
