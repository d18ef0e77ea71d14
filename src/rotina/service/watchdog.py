"""One look by the watchdog."""

import contextlib
from collections.abc import Mapping, Sequence

from rotina import schedules
from rotina.config import Config, load_config
from rotina.home import Home
from rotina.ledger import tasks, watches
from rotina.model.errors import InvalidError, LedgerError
from rotina.model.instants import DAY, wall_clock
from rotina.model.quantities import parse_duration
from rotina.oversight.notify.courier import Courier
from rotina.oversight.notify.targets import Audience, address_news, label
from rotina.oversight.records import Alarm, Watch
from rotina.oversight.watchdog.overdue import Overdue, in_ledger
from rotina.oversight.watchdog.telling import Teller, sent_past_ledger
from rotina.service import scheduler
from rotina.service.context import Context
from rotina.zones import local_zone, zone_named

_SECONDS_TO_CATCH_UP = 2
_SECONDS_OF_DELIVERY = 60


def watch(
    context: Context,
    *,
    deadline: str = "1h",
    exchanges: Sequence[str] = (),
    consumer: str | None = None,
    when: str | None = None,
    tz: str | None = None,
) -> Watch:
    """Find what is overdue, and tell of what is new. `consumer`, `when` and `tz` describe the exchanges' consumer."""
    home, db, patience = context.home, context.db, parse_duration(deadline)
    found = _in_exchanges(context, patience, exchanges, consumer, when, tz)
    try:
        _let_scheduler_catch_up(context, patience)
        now = context.now()
        found = in_ledger(home, db, now, patience) + found
    except LedgerError as error:
        return watch_without_ledger(home, context.environment, error)
    config, notes = _config(home)
    is_config_sound, audience = not notes, Audience(config, context.environment, db.host)
    with sent_past_ledger(home) as sent:
        teller = Teller(sent, audience, now, patience)
        try:
            teller.through_inbox(db, found)
        except LedgerError as error:
            found = found or [_ledger_alarm(error, now)]
            untold = []
            for overdue in found:
                with contextlib.suppress(LedgerError):
                    if not teller.is_news(overdue, watches.told(db, overdue.subject)):
                        continue
                untold.append(overdue)
            notes += [f"{error} Notifications go out directly.", *teller.directly(untold, context.environment)]
            return Watch([each.alarm for each in found], notes)
    if found and not any(audience.of(each.task) for each in found):
        notes.append(f'This reaches only `rotina inbox`. To be notified, add `notify = ["URL"]` to {home.config_file}.')
    return Watch([each.alarm for each in found], notes + _deliver(context, audience if is_config_sound else None))


def watch_without_ledger(home: Home, environment: Mapping[str, str], error: LedgerError) -> Watch:
    """A ledger that cannot be read is the alarm."""
    (config, notes), now = _config(home), wall_clock()
    overdue = _ledger_alarm(error, now)
    with sent_past_ledger(home) as sent:
        notes += Teller(sent, Audience(config, environment, "local"), now, DAY).directly([overdue], environment)
    return Watch([overdue.alarm], notes)


def _ledger_alarm(error: LedgerError, now: int) -> Overdue:
    return Overdue(Alarm(kind="ledger", text=f"Nothing can run. {error}"), "ledger", now - now % DAY)


def _config(home: Home) -> tuple[Config, list[str]]:
    try:
        return load_config(home), []
    except InvalidError as error:
        return Config(), [f"{error}\nIts addresses hear nothing until it is mended."]


def _let_scheduler_catch_up(context: Context, patience: int) -> None:
    """After a sleep, the watchdog's timer may fire before the scheduler's."""
    for _ in scheduler.polling(_SECONDS_TO_CATCH_UP):
        earliest = tasks.earliest_due(context.db)
        if earliest is None or earliest > context.now() - patience or not context.home.ring():
            return


def _in_exchanges(
    context: Context, patience: int, exchanges: Sequence[str], consumer: str | None, when: str | None, tz: str | None
) -> list[Overdue]:
    if tz and not when:
        raise InvalidError("--tz has no meaning without --when. Add that, or leave it out.")
    if not exchanges:
        if consumer or when:
            raise InvalidError("--consumer and --when have no meaning without --exchange DIR. Add that.")
        return []
    from rotina.oversight.watchdog.receipts import LOOK_BACK, Watched, in_exchange

    now, schedule = context.now(), None
    if when:
        origin = (now - patience - LOOK_BACK) // DAY * DAY
        schedule = schedules.parse(when, zone_named(tz) if tz and tz.lower() != "local" else local_zone(), origin)
    watched = [Watched(folder, consumer, schedule) for folder in dict.fromkeys(map(context.resolve, exchanges))]
    return [overdue for each in watched for overdue in in_exchange(context.db, each, now, patience)]


def _deliver(context: Context, audience: Audience | None) -> list[str]:
    """All that waits in the outbox, since no scheduler may be there to do it. Returns what went wrong."""
    courier = Courier(context.db, context.environment, context.now)
    try:
        if audience:
            address_news(context.db, audience, context.now())
        courier.deliver(most=_SECONDS_OF_DELIVERY)
    except LedgerError as error:
        return [str(error)]
    return [f"{label(target)} could not be told: {text}" for target, text in courier.failures.items()]
