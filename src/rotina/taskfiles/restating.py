"""Between what a file says and what a task has stored: exact times on the way out, kept secrets on the way in."""

import contextlib
from collections import Counter
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from rotina import schedules
from rotina.ledger.tasks import StoredTask
from rotina.model.errors import InvalidError
from rotina.model.instants import DAY, MINUTE, iso
from rotina.model.masking import MASK, mask_options
from rotina.model.options import OPTIONS, Options, set_values, spelled
from rotina.model.schedule import Interval

# Another year, weekday and time of day: text that means the same then does not depend on when it is read.
_MUCH_EARLIER = 400 * DAY + 427 * MINUTE


def portable_options(task: StoredTask) -> dict[str, Any]:
    """Its options, in words that give the same times on another day and another machine."""
    return set_values(replace(task.definition.options, **_exact_times(task)))


def _exact_times(task: StoredTask) -> dict[str, str]:
    options, schedule, until = task.definition.options, task.schedule, task.definition.until
    other_time = task.defined_at - _MUCH_EARLIER
    exact = {"tz": options.tz or task.zone} if schedule or until else {}
    if schedule and options.when:
        exact["when"] = schedules.as_text(schedule)
        with contextlib.suppress(InvalidError):
            again = schedules.parse(options.when, task.zone, other_time)
            if again.rule == schedule.rule and (not isinstance(again.rule, Interval) or again.anchor == other_time):
                exact["when"] = options.when
    if until and options.until:
        exact["until"] = iso(until, task.tzinfo).replace(".000", "")
        with contextlib.suppress(InvalidError):
            if schedules.parse_end(options.until, task.zone, other_time) == until:
                exact["until"] = options.until
    return exact


def changes_to(task: StoredTask, wanted: Options) -> dict[str, Any]:
    """The fields in which `wanted` differs from the task. An export's exact times are no difference."""
    stored = task.definition.options
    changes = {field: value for field in OPTIONS if (value := getattr(wanted, field)) != getattr(stored, field)}
    if changes.keys() & {"when", "until", "tz"}:
        for field, text in _exact_times(task).items():
            if changes.get(field) == text:
                del changes[field]
    # What was settled when the task was saved stays settled while the file does not say otherwise.
    if wanted.prompt and not wanted.agent:
        changes.pop("agent", None)
    thread = (wanted.thread or "new").lower()
    if thread == "current" and stored.thread not in (None, "new"):
        del changes["thread"]
    if thread != "new" and not wanted.project:
        changes.pop("project", None)
    return changes


def with_secrets(values: Mapping[str, Any], stored: Options) -> dict[str, Any]:
    """Each masked value gives way to the stored one that it stands for. A mask is never kept as a value."""
    restored = dict(values)
    for field, value in values.items():
        if isinstance(value, tuple) and any(MASK in each for each in value):
            restored[field] = _unmasked(spelled(field), value, getattr(stored, field))
        elif isinstance(value, str) and MASK in value:
            restored[field] = _unmasked(spelled(field), (value,), (getattr(stored, field) or "",))[0]
    return restored


def _unmasked(option: str, values: tuple[str, ...], stored: tuple[str, ...]) -> tuple[str, ...]:
    originals: dict[str, list[str]] = {}
    for secret in filter(None, stored):
        originals.setdefault(_masked(option, secret), []).append(secret)
    masks = Counter(value for value in values if _hides_a_secret(option, value))
    for value, count in masks.items():
        if (kept := len(originals.get(value, ()))) != count:
            which = f" {value}" if option in ("env", "notify", "ping") else ""
            why = "it could stand for another stored one" if kept else "this task has no stored value that matches"
            raise InvalidError(
                f"--{option}{which}: a credential is masked as {MASK}, and {why}. "
                "Write it out, or keep it in an --env-file."
            )
    return tuple(originals[value].pop(0) if value in masks else value for value in values)


def _hides_a_secret(option: str, value: str) -> bool:
    """Whether a mask stands where a credential would, and is not Markdown's emphasis or the like."""
    marked = value.replace(MASK, "\0")
    return _masked(option, marked).count("\0") < marked.count("\0")


def _masked(option: str, value: str) -> str:
    return str(mask_options({option: value})[option])
