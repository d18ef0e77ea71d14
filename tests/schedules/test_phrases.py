"""Phrases as people type them. Now is Wednesday 2027-01-06 at 10:00 in São Paulo."""

import msgspec
import pytest

from rotina.model.errors import InvalidError
from rotina.model.instants import DAY, HOUR, MINUTE
from rotina.model.schedule import Schedule
from rotina.schedules import as_text, parse, parse_end, parse_instant, upcoming

ZONE = "America/Sao_Paulo"
NOW = parse_instant("2027-01-06T10:00", ZONE)

ONE_OFFS = {
    "2027-01-06 10:10": "in 10 minutes|daqui a dez minutos|in 10m|10 minutes from now|EM 10 MIN|after ten mins",
    "2027-01-06 10:25": "in twenty-five minutes|daqui a vinte e cinco minutos",
    "2027-01-06 10:30": "in half an hour|daqui a meia hora|in 0.5 hours|at 10:30|today at half past ten",
    "2027-01-06 11:00": "in an hour|wednesday at 11|at 11|11am|hoje às 11 em ponto|at eleven o'clock",
    "2027-01-06 11:30": "in an hour and a half|in 1h30|in 1h30m|in 1,5 horas|em uma hora e meia|in 1 hour 30 minutes",
    "2027-01-06 12:00": "noon|12pm|ao meio-dia|today at 12 noon",
    "2027-01-06 15:00": "hoje às 3 da tarde|this afternoon at 3|at 3 in the afternoon|3 P.M.",
    "2027-01-06 21:00": "tonight at 9|hoje à noite às 9|this evening at nine|tonight at 9pm|às nove da noite",
    "2027-01-07 00:00": "midnight|at 12am|tonight at midnight|today at midnight|hoje à meia-noite|today at 24:00",
    "2027-01-07 01:00": "tonight at 1|amanhã à 1h|amanhã à uma da madrugada",
    "2027-01-07 08:45": "tomorrow at quarter to nine|amanhã às quinze para as nove|tomorrow 15 minutes to 9",
    "2027-01-07 09:00": "tomorrow at 9|amanhã às 9h|AMANHA AS 9|9am tomorrow|9 a.m. tomorrow|at 9"
    "|tomorrow at 0900"
    "|tomorrow morning at 9|amanhã de manhã às 9 horas|in 1 day at 9|  tomorrow\u00a0@ 9.\n|'tomorrow, 9:00'",
    "2027-01-07 09:15": "amanhã às nove e quinze|tomorrow at a quarter past 9|amanhã às 9 e um quarto",
    "2027-01-07 09:30": "half past nine tomorrow|nine thirty tomorrow|amanhã 9h30min|amanhã às 9:30h"
    "|tomorrow 9.30am"
    "|amanhã às nove e meia|amanhã às 9 e 30",
    "2027-01-07 12:30": "amanhã ao meio-dia e meia",
    "2027-01-07 22:00": "in 1d12h|in a day and a half",
    "2027-01-08 17:00": "friday 5pm|on Fri. at 17|depois de amanhã às 5 da tarde"
    "|the day after tomorrow at 5pm"
    "|na próxima sexta-feira às 17h|friday, january 8 at 5pm|in 2 days at 17|this friday at 5 pm",
    "2027-01-11 09:00": "next monday at 9|segunda que vem às 9h|once on monday at 9",
    "2027-01-13 09:00": "wednesday at 9",
    "2027-01-13 11:00": "next wednesday at 11",
    "2027-01-15 09:00": "dia 15 às 9h|on the 15th at 9|the fifteenth at 9",
    "2027-02-06 10:00": "in 1 month|daqui a um mês",
    "2027-03-01 09:00": "2027-03-01 09:00|2027-03-01T09:00|2027-03-01T12:00:00Z|2027-03-01 14:00+02:00"
    "|2027/3/1 9am"
    "|2027-03-01 at 9|March 1 at 9|1º de março às 9|primeiro de março de 2027 às 9h|Mar. 1st, 2027 at 9:00"
    "|first monday of march at 9|at 9 on the 1st of March|20270301T090000",
    "2027-03-10 09:00": "dez de março às 9",
    "2027-03-22 09:00": "march twenty-second at 9|vinte e dois de março às 9",
    "2027-12-25 09:00": "25/12/2027 9:00|12/25 at 9|25.12.2027 9am|25-12-2027 9am|25 dez às 9|25 December 9am",
    "2028-02-29 09:00": "feb 29 at 9",
}

REPEATING = {
    "every 30 seconds": "every 30s|a cada 30 seg",
    "every 10 minutes": "every 10m|a cada 10 minutos|de 10 em 10 minutos|every ten minutes",
    "every 15 minutes": "every quarter of an hour|every quarter-hour",
    "every 30 minutes": "every half hour|every half an hour|half-hourly|de meia em meia hora|a cada meia hora",
    "every hour": "every 1h|a cada hora|every 60 minutes",
    "every 1 hour 30 minutes": "every 90m|every 1h30",
    "every 24 hours": "every 1d",
    "every 14 days": "every 2 weeks|fortnightly",
    "every 10 minutes, starting 2027-01-07 at 09:00": "every 10m from tomorrow at 9",
    "hourly at :00": "hourly|de hora em hora|every hour on the hour|@hourly|FREQ=HOURLY",
    "hourly at :15": "every hour at quarter past|at 15 minutes past every hour|a cada hora aos 15 minutos|15 * * * *",
    "hourly at :15 and :45": "every hour at :15, :45",
    "hourly at :05 and :20 from 09:05 to 17:20": "5,20 9-17 * * *",
    "every 15 minutes on the clock": "*/15 * * * *",
    "every 10 minutes on weekdays": "weekdays every 10m|*/10 * * * 1-5",
    "every 15 minutes from 09:00 to 17:00 on weekdays": "every 15 minutes between 9 and 17 on weekdays"
    "|mon-fri every 15 min 9am-5pm|a cada 15 minutos das 9 às 17 em dias úteis"
    "|de seg a sex a cada 15m entre 9h e 17h",
    "every 30 minutes from 09:00 to 15:00": "a cada 30 min entre 9 e 15|daily every 30m from 9 until 3pm",
    "every hour from 22:00 to 06:00": "hourly from 22 to 6|every hour between 10pm and 6am",
    "every 2 hours from 00:30 to 22:30": "every 2 hours at :30|30 */2 * * *",
    "daily at 00:00": "todo dia à meia-noite|@daily|every day at 12am",
    "daily at 02:00": "nightly at 2",
    "daily at 09:00": "daily at 9|at 9 every day|9am daily|todo dia 9h|todos os dias às 9|every morning at 9"
    "|FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR,SA,SU;BYHOUR=9;BYMINUTE=0|0 9 * * mon-sun",
    "daily at 09:00 and 17:00": "todo dia às 9 e 17|daily at 9 and 5pm|daily at 9am, 5pm|0 9,17 * * *",
    "daily at 09:00, starting 2027-01-11": "daily at 9 from monday|starting monday, daily at 9"
    "|todo dia às 9 a partir de segunda",
    "daily at 09:00, starting 2027-01-07 at 09:00": "daily starting tomorrow at 9",
    "daily in June, July and August at 09:00": "daily at 9 in jun-aug|every day at 9 from june to august",
    "weekdays at 09:00": "weekdays at 9|dias úteis às 09h|seg a sex às 9h|de segunda à sexta-feira às 9"
    "|every weekday at 9|from monday through friday at 9|daily at 9 except weekends|0 9 * * 1-5",
    "weekdays at 08:00": "de 2ª a 6ª-feira às 8|every weekday morning at 8",
    "daily at 08:00": "de domingo a domingo às 8|every day of the week at 8",
    "Monday to Thursday at 09:00": "daily except friday on weekdays at 9",
    "monthly on the third Friday at 09:00": "3ª sexta do mês às 9",
    "weekdays at 09:00 and 17:30": "mon-fri at 9 and 17:30|dias uteis as 9h e as 17h30",
    "weekends at 10:00": "aos fins de semana às 10|sat and sun at 10|0 10 * * 6,0",
    "Monday to Saturday at 09:00": "every day except sunday at 9|todos os dias exceto domingo às 9",
    "Mondays at 09:30": "toda segunda às 9h30|weekly on monday at 9:30|às segundas-feiras às 9 e meia",
    "Mondays and Thursdays at 18:30": "mon,thu at 18:30|segundas e quintas às 18h30|mon/thu 6:30pm",
    "Mondays, Fridays, Saturdays and Sundays at 09:00": "fri-mon at 9",
    "every 2 days at 09:00, starting 2027-01-07": "every 2 days at 9|every other day at 9|dia sim, dia não às 9h",
    "every 2 weeks on Mondays at 09:00, starting 2027-01-11": "every other monday at 9"
    "|every 2 weeks on monday at 9"
    "|every 2 weeks at 9 starting monday",
    "monthly on the 5th at 09:00": "todo dia 5 às 9h|dia 5 de cada mês às 9|every 5th at 9|0 9 5 * *",
    "monthly on the 1st and 15th at 09:00": "monthly on 1, 15 at 9|todos os dias 1 e 15 às 9|1, 15 of the month at 9",
    "monthly on the 1st to 7th at 09:00": "monthly from the 1st to the 7th at 9",
    "monthly on the 31st at 09:00 (the last day in a shorter month)": "monthly on 31 at 9|mensalmente no dia 31 às 9",
    "monthly on the last day at 18:00": "last day of the month at 18|último dia do mês às 18h|0 18 L * *",
    "monthly on the second to last day at 09:00": "penúltimo dia do mês às 9|FREQ=MONTHLY;BYMONTHDAY=-2;BYHOUR=9",
    "monthly on the first Monday at 09:00": "first monday of the month at 9|every first monday at 9"
    "|toda primeira segunda-feira do mês às 9h|0 9 * * 1#1",
    "monthly on the second Tuesday at 09:00": "segunda terça do mês às 9"
    "|every second tuesday of the month at 9"
    "|FREQ=MONTHLY;BYDAY=2TU;BYHOUR=9",
    "monthly on the first Monday and the third Monday at 09:00": "first and third monday of every month at 9",
    "monthly on the last Friday at 17:00": "every last friday at 5pm|0 17 * * 5L",
    "monthly on the last weekday at 18:00": "último dia útil do mês às 18h|0 18 LW * *"
    "|FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1;BYHOUR=18",
    "monthly on the fifth weekday at 09:00": "todo quinto dia útil às 9|5th business day of the month at 9",
    "every 2 weeks on Fridays, every hour from 09:00 to 12:00, starting 2027-01-08": "every other friday, "
    "hourly from 9 to noon",
    "every 3 months on the 1st at 09:00, starting 2027-02-01": "every 3 months on the 1st at 9",
    "yearly on March 3 at 09:00": "every march 3 at 9|todo ano em 3 de março às 9h|0 9 3 mar *",
    "yearly on the 1st of January and July at 09:00": "every 1st of jan and jul at 9",
}

REFUSED = {
    "it is empty": " |.",
    "bare number": "9|tomorrow 9|friday 13",
    "alone it is ambiguous": "10m|9h|1h30",
    "no time of day": "daily|every day|tomorrow|tomorrow morning|weekdays|2027-03-04|every 2 weeks on monday",
    "which day of the": "weekly at 9|every week|monthly at 9|yearly at 9",
    "is ambiguous: it may be 3 April or March 4": "03/04/2027|03/04/2027 at 9|3.4.2027 9am|3/4 at 9",
    "four-digit year": "25/12/27 at 9",
    "in the past": "today at 9|yesterday at 9|2020-01-01 09:00|jan 6 at 9|in 0 minutes",
    "no such date": "feb 30 at 9|2027-02-30 09:00|31/31/2027 at 9|2027/13/01 at 9",
    "never occurs": "every 0 minutes|every april 31 at 9|weekends except sat,sun at 9",
    "is a Friday": "monday january 8 at 9",
    "midnight may be": "tomorrow at midnight|sexta à meia-noite",
    "ends on the following day": "every friday night at 1|fridays at 24:00",
    "am or pm": "daily at 2 and 5pm|daily at 9 and 5|hourly from 9 to 5|hourly from 9am to 5",
    "does not go with '": "tonight at 9am|tomorrow at 15am|tomorrow at noon am|this morning at 3pm",
    "no time 25:00": "tomorrow at 25",
    "one time or two": "amanhã às 9 e 15|daily at 9 17",
    "one day or every year": "hourly on march 3|a cada hora de 9 a 17 de março",
    "time of day or more hours": "a cada 2 dias 9h",
    "an hour or a minute": "hourly at 15",
    "or within each month": "every second tuesday at 9|every 2nd day at 9",
    "several days": "march 3 and 4 at 9|once on mon,tue at 9",
    "twice": "tomorrow at 9 at 10|monday at 9 friday",
    "second rule": "monday at 9 and friday at 10",
    "past midnight": "hourly from 22 to 6 on weekdays",
    "whole minutes": "every 30s on weekdays|daily at 09:00:30",
    "does not go with": "tomorrow in 10 minutes|daily at 9 tomorrow|in 2 hours at 9|at 9 in march|every 2h at 9",
    "must rise": "15th to last day of the month at 9",
    "'da semana as 9' is not": "todos os dias da semana às 9",
    "--until": "every 10m until friday|every 10m for 30m",
    "--tz": "daily at 9 UTC|daily at 9 Europe/Paris",
    "--limit": "every 10m 3 times",
    "Did you mean 'every'": "evry day at 9",
    "not understood": "daily at 9 please|daily at 9 the|in -5 minutes|in .5 hours|every 10|tomorrow at 9 or 10",
    "beyond the calendar": "in 99999 years|in 999999999 weeks",
    "a single run has one time": "sat at 9 and 10|at " + "9," * 900 + "9",
    "at most 2000 characters": "every " * 400,
}


def rows(table):
    return [(text, expected) for expected, texts in table.items() for text in texts.split("|")]


@pytest.mark.parametrize(("text", "expected"), rows(ONE_OFFS))
def test_a_one_off_occurs_once_at_the_time_meant(text, expected):
    schedule = parse(text, ZONE, NOW)
    assert schedule.is_once
    assert upcoming(schedule, NOW, 2) == [parse_instant(expected, ZONE)]
    assert parse(as_text(schedule), "Asia/Tokyo", NOW + 1).rule == schedule.rule


@pytest.mark.parametrize(("text", "words"), rows(REPEATING))
def test_a_repeating_rule_is_put_in_words_that_mean_the_same(text, words):
    schedule = parse(text, ZONE, NOW)
    assert schedule.words == words
    assert not schedule.is_once
    assert upcoming(parse(words.partition(" (")[0], ZONE, NOW), NOW, 30) == upcoming(schedule, NOW, 30)


@pytest.mark.parametrize(("text", "words"), rows(REPEATING))
def test_a_rule_survives_storage_and_a_later_import(text, words):
    schedule = parse(text, ZONE, NOW + 123)
    assert msgspec.json.decode(msgspec.json.encode(schedule), type=Schedule) == schedule
    later = NOW + 45 * DAY + 7 * MINUTE
    assert upcoming(parse(as_text(schedule), ZONE, later), later, 30) == upcoming(schedule, later, 30)


@pytest.mark.parametrize(("text", "cause"), rows(REFUSED))
def test_a_doubtful_phrase_is_refused_by_cause(text, cause):
    with pytest.raises(InvalidError) as refusal:
        parse(text, ZONE, NOW)
    assert cause in str(refusal.value)


def test_tonight_after_midnight_is_still_the_same_night():
    now = parse_instant("2027-01-07 00:30", ZONE)
    assert upcoming(parse("tonight at 1", ZONE, now), now, 1) == [now + 30 * MINUTE]


@pytest.mark.parametrize(
    ("text", "expected"),
    rows(
        {
            "2027-01-06 10:30": "30m|in 30 minutes|for half an hour|por meia hora|10:30",
            "2027-01-06 12:00": "2h|noon",
            "2027-01-06 18:00": "até 18h|às 18h",
            "2027-01-06 23:59:59.999": "today|wednesday|2027-01-06",
            "2027-01-08 17:00": "friday 5pm|2027-01-08T20:00Z|until friday at 17",
            "2027-01-08 23:59:59.999": "friday|até sexta|jan 8|2027-01-08",
            "2027-01-31 23:59:59.999": "end of the month|fim do mês|31/01/2027",
        }
    ),
)
def test_an_end_includes_the_whole_of_a_bare_day(text, expected):
    assert parse_end(text, ZONE, NOW) == parse_instant(expected, ZONE)


@pytest.mark.parametrize(
    ("text", "cause"),
    rows({"in the past": "yesterday|2027-01-05", "repeats": "daily at 9|mon,tue", "ambiguous": "30|03/04/2027"}),
)
def test_a_bad_end_is_refused(text, cause):
    with pytest.raises(InvalidError, match=cause):
        parse_end(text, ZONE, NOW)


def test_an_instant_is_read_in_the_zone_unless_it_has_an_offset():
    assert parse_instant("1970-01-02", "UTC") == DAY
    assert parse_instant("1970-01-02", ZONE) == DAY + 3 * HOUR
    assert parse_instant("1970-01-02t01:00:00.250+01:00", ZONE) == DAY + 250
    with pytest.raises(InvalidError, match="'tomorrow' as an instant: it is not ISO 8601"):
        parse_instant("tomorrow", ZONE)
