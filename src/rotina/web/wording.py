"""Times, amounts and states as the page words them."""

import json
import os
from datetime import date, datetime

from rotina.model.instants import DAY, HOUR, MINUTE, to_instant, wall_clock
from rotina.model.quantities import spell_duration
from rotina.model.records import Run
from rotina.service.overview import Glimpse

_TONES = {
    **dict.fromkeys("succeeded active proved ok used sent allowed".split(), "good"),
    **dict.fromkeys("failed failure interrupted stalled problem impeded indeterminate divergent".split(), "bad"),
    **dict.fromkeys("missed waiting approval question warning answered unproved refused pending".split(), "warn"),
    **dict.fromkeys("running queued finding requested working".split(), "live"),
}


def tone(word: str) -> str:
    return _TONES.get(word, "idle")


def run_tone(run: Run | Glimpse) -> str:
    return "warn" if run.problem and run.state == "succeeded" else tone(run.state)


def run_state(run: Run | Glimpse) -> str:
    if run.occurrences > 1:
        return f"{run.state} ×{run.occurrences:,}"
    if run.problem and run.state == "succeeded":
        return "succeeded · problem"
    return f"{run.state} · {run.reason}" if run.reason and run.state != "missed" else run.state


def relative(moment: datetime) -> str:
    """Coarser the further off it is, so that a page at rest does not flicker."""
    ahead = to_instant(moment) - wall_clock()
    length = abs(ahead)
    if ahead < 1000 and length < MINUTE:
        return "just now"
    step = 1000 if length < MINUTE else MINUTE if length < 3 * HOUR else HOUR if length < 3 * DAY else DAY
    spelled = spell_duration(round(length / step) * step)
    return f"in {spelled}" if ahead > 0 else f"{spelled} ago"


def exact(moment: datetime) -> str:
    return f"{moment:%a} {moment.day} {moment:%b %Y, %H:%M}{f':{moment:%S}' if moment.second else ''}"


def day(iso_date: str) -> str:
    found = date.fromisoformat(iso_date)
    return f"{found.day} {found:%b}"


def zone(moment: datetime) -> str:
    return str(getattr(moment.tzinfo, "key", None) or moment.tzname())


def took(run: Run) -> str:
    if run.started_at is None:
        return ""
    ended = to_instant(run.finished_at) if run.finished_at else wall_clock()
    return spell_duration(max(ended - to_instant(run.started_at), 0))


def amount(number: float) -> str:
    """1,250,000 is 1.25M."""
    for size, unit in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{unit}"
    return f"{number:.0f}"


def money(dollars: float | None) -> str:
    return "unknown" if dollars is None else f"${dollars:.4f}" if 0 < dollars < 0.01 else f"${dollars:,.2f}"


def gist(text: str | None) -> str:
    return " ".join((text or "")[:240].replace("**", "").replace("`", "").split())


def short_path(path: str) -> str:
    home = os.path.expanduser("~")
    return f"~{path.removeprefix(home)}" if f"{path}/".startswith(f"{home}/") else path


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)
