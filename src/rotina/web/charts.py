"""Where the marks of the charts go. Places are percentages, so that a chart fits any width."""

import math
from collections.abc import Sequence
from datetime import timedelta

from markupsafe import Markup, escape
from msgspec import Struct

from rotina.model.instants import DAY, HOUR, MINUTE, SECOND, to_datetime, to_instant, wall_clock
from rotina.service.overview import Glimpse
from rotina.web import wording

_MOST_LANES = 10
_MOST_TICKS = 7
_STEPS = [10 * SECOND, *(n * MINUTE for n in (1, 5, 15)), *(n * HOUR for n in (1, 3, 6, 12)), DAY, 2 * DAY, 7 * DAY]


class Lane(Struct):
    label: str
    task: str | None  # None for the lane that the remaining tasks share
    marks: Markup


class Timeline(Struct):
    lanes: list[Lane]
    ticks: list[tuple[float, str]]


def strip(runs: Sequence[Glimpse]) -> Markup:
    return Markup("".join(f'<a {_attributes(run)} title="{_title(run)}"></a>' for run in runs))


def timeline(runs: Sequence[Glimpse], *, up_to_now: bool) -> Timeline:
    now = wall_clock()
    last = max(now if up_to_now else 0, *(run.ended or now for run in runs))
    first = min(last - MINUTE, *(run.began for run in runs))
    margin = (last - first) // 60
    first, last = first - margin, last + margin

    def mark(run: Glimpse) -> str:
        x, width = (100 * length / (last - first) for length in (run.began - first, (run.ended or now) - run.began))
        shape = f'<rect x="{x:.2f}%" width="{max(width, 0.3):.2f}%" y="6" height="14" rx="1.5"/>'
        return f"<a {_attributes(run)}><title>{_title(run)}</title>{shape}</a>"

    def lane(label: str, task: str | None, shown: list[Glimpse]) -> Lane:
        # What did not simply succeed is drawn last, so that nothing covers it.
        in_order = sorted(shown, key=lambda run: (run.problem, run.state != "succeeded"))
        return Lane(label, task, Markup("".join(map(mark, in_order))))

    by_task: dict[str, list[Glimpse]] = {}
    for run in runs:
        by_task.setdefault(run.task, []).append(run)
    names = sorted(by_task, key=lambda name: (not any(run.problem for run in by_task[name]), name))
    rest = names[_MOST_LANES - 1 :] if len(names) > _MOST_LANES else []
    lanes = [lane(name, name, by_task[name]) for name in sorted(names[: len(names) - len(rest)])]
    if rest:
        lanes.append(lane(f"{len(rest)} more tasks", None, [run for name in rest for run in by_task[name]]))
    return Timeline(lanes, _ticks(first, last))


def _attributes(run: Glimpse) -> str:
    return f'href="/runs/{run.id}" tabindex="-1" class="mark {wording.run_tone(run)} {run.state}"'


def _title(run: Glimpse) -> str:
    return str(escape(f"{run.task}: {wording.run_state(run)}, {to_datetime(run.began):%d %b %H:%M}"))


def _ticks(first: int, last: int) -> list[tuple[float, str]]:
    """At round times of the wall clock."""
    least = (last - first) / _MOST_TICKS
    step = next((each for each in _STEPS if each >= least), math.ceil(least / (7 * DAY)) * 7 * DAY)
    start, stride = to_datetime(first).replace(tzinfo=None), timedelta(milliseconds=step)
    moment = start - (start - start.replace(hour=0, minute=0, second=0, microsecond=0)) % stride
    ticks = []
    while (at := 100 * (to_instant(moment.astimezone()) - first) / (last - first)) < 97:
        if at > 3:
            is_midnight = not (moment.hour or moment.minute or moment.second)
            form = f"{moment.day} %b" if is_midnight else "%H:%M" if step >= MINUTE else "%H:%M:%S"
            ticks.append((round(at, 2), moment.strftime(form)))
        moment += stride
    return ticks


def round_top(highest: float) -> float:
    """The top of an axis: a round number at or above `highest`, whose half is round too."""
    if highest <= 0:
        return 2
    scale = 10.0 ** math.floor(math.log10(highest))
    return next(factor * scale for factor in (1, 1.2, 1.6, 2, 3, 4, 6, 8, 10) if factor * scale >= highest)
