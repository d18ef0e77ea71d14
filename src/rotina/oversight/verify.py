"""What has been proved of a task, layer by layer. No layer's evidence counts for another."""

from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import takewhile

from rotina.execution.exchanges import folder_of, open_exchange
from rotina.handoff import evidence
from rotina.handoff.exchange import explained
from rotina.ledger import proofs, watches
from rotina.ledger.database import Database
from rotina.ledger.proofs import Version
from rotina.ledger.tasks import StoredTask
from rotina.model.definition import Definition
from rotina.model.errors import RotinaError
from rotina.model.instants import spoken, to_instant
from rotina.model.options import OPTIONS
from rotina.model.outcome import Trigger
from rotina.model.quantities import spell_duration
from rotina.model.records import Run
from rotina.oversight.records import Check, Layer, LayerName

# Every option that is not named here is part of what a run does, and so touches every run's proof.
_BESIDE_THE_WORK = {"limit", "until", "forever", "report", "notify", "ping", "pause_after", "day_budget"}
_STARTING: dict[Trigger, set[str]] = {
    "manual": set(),
    "schedule": {"when", "tz", "grace", "catch_up"},
    "event": {"on", "filter"},
}
_WORK = OPTIONS.keys() - _BESIDE_THE_WORK - _STARTING["schedule"] - _STARTING["event"]
_WAYS = {"manual": "by hand", "schedule": "on its schedule", "event": "on an event"}

# What a consumer must be seen to do by hand: how to tell from its poll, and how to bring it about.
_TRIALS: dict[str, tuple[Callable[[Run, dict[str, list[str]]], object], str]] = {
    "new": (lambda _, poll: poll["completed"], "with a new request waiting"),
    "empty": (lambda run, poll: run.state == "succeeded" and not any(poll.values()), "with nothing waiting"),
    "repeated": (lambda _, poll: poll["reused"], "again before the answer is used"),
    "overlapping": (lambda _, poll: poll["deferred"], "while another consumer works on a request"),
    "failing": (
        lambda run, poll: poll["failed"] or poll["impeded"] or run.reason == "queue",
        "with a request that cannot be done, such as one whose input is missing",
    ),
}


class Verification:
    def __init__(self, db: Database, task: StoredTask, now: int) -> None:
        self._db = db
        self._task = task
        self._options = task.definition.options
        self._now = now

    def layers(self, preparation: Sequence[Check], *, is_ticking: bool) -> list[Layer]:
        manual = self._trials() if self._options.consume else self._manual()
        return [
            _prepared(preparation),
            manual,
            self._configured(is_ticking),
            self._fired(),
            self._event(),
            self._used(),
        ]

    def _manual(self) -> Layer:
        run, said = self._success("manual")
        return _layer("manual", run, said if run else f"{said} Try `rotina run {self._task.name}`.")

    def _trials(self) -> Layer:
        runs = proofs.polls_by_hand(self._db, self._task.id, self._unchanged_since("manual").id)
        seen = {
            name: next((run for run in runs if shows(run, run.poll or {})), None)
            for name, (shows, _) in _TRIALS.items()
        }
        lines = [
            f"{name}: run {run.id}." if run else f"{name}: not seen. Run it by hand {_TRIALS[name][1]}."
            for name, run in seen.items()
        ]
        return _layer("manual", all(seen.values()), "\n".join(lines))

    def _configured(self, is_ticking: bool) -> Layer:
        task = self._task
        if not (task.schedule or self._options.on):
            return Layer("configured", "not-applicable", "It runs only by hand.")
        saved = f"Saved to run {task.definition.words} ({task.zone})"
        if not task.approved:
            return Layer("configured", "unproved", f"{saved}, but no person has approved it. See `rotina inbox`.")
        if task.state == "paused":
            return Layer("configured", "unproved", f"{saved}, but paused. `rotina resume {task.name}` resumes it.")
        if task.state == "completed":
            return Layer("configured", "proved", f"{saved}, and now completed.")
        following = f", next on {spoken(task.next_due, task.tzinfo)}" if task.next_due else ""
        return Layer("configured", "proved", f"{saved}{following}.{'' if is_ticking else ' No scheduler is ticking.'}")

    def _fired(self) -> Layer:
        if not self._task.schedule:
            return Layer("fired", "not-applicable", "It has no schedule.")
        run, said = self._success("schedule")
        if run and run.due_at and run.started_at:
            delay = spell_duration(max(to_instant(run.started_at) - to_instant(run.due_at), 0))
            return Layer("fired", "proved", f"{said} It started {delay} after it was due.")
        return Layer("fired", "unproved", f"{said} A run by hand never proves the schedule.")

    def _event(self) -> Layer:
        db, task, options = self._db, self._task, self._options
        if not options.on:
            return Layer("event", "not-applicable", "It starts on no event.")
        since = self._unchanged_since("event").saved_at
        run, said = self._success("event")
        parts: list[tuple[object, str]] = [(run, said)]
        # Only a named event carries an id that its sender chooses.
        if named := next((topic[6:] for topic in options.on if topic.startswith("event:")), None):
            key = proofs.replayed_event(db, task.id, since)
            missing = f"No replay was seen: `rotina emit {named} --id ID` twice."
            parts.append((key, f"A replay of {key} started nothing." if key else missing))
        if options.filter:
            key = proofs.filtered_event(db, task.id, since)
            missing = "No event outside the filter was seen: send one."
            parts.append((key, f"The filter kept {key} out." if key else missing))
        return _layer("event", all(found for found, _ in parts), " ".join(text for _, text in parts))

    def _used(self) -> Layer:
        if not (self._options.consume or self._options.collect):
            return Layer("used", "not-applicable", "It neither consumes nor collects handoffs.")
        is_used, about_use = self._use()
        if looked_at := watches.recent_look(self._db, self._now):
            return _layer("used", is_used, f"{about_use} A watchdog last looked on {spoken(looked_at)}.")
        return Layer("used", "unproved", f"{about_use} No watchdog has looked for a day: `rotina service install`.")

    def _use(self) -> tuple[bool, str]:
        options, exchange = self._options, open_exchange(self._db, folder_of(self._task))
        try:
            with explained(exchange):
                handoff = evidence.latest_use(exchange, recipient=options.consume, origin=options.collect)
        except RotinaError as error:
            return False, str(error)
        if handoff is None:
            return False, "The origin has used no answer yet."
        own_step = "answered" if options.consume else "used"
        since = self._unchanged_since("manual").saved_at
        if any(mark.what == own_step and mark.at and to_instant(mark.at) >= since for mark in handoff.trail):
            return True, f"{handoff.origin} used the answer to {handoff.id}."
        return False, f"The last answer that was used, to {handoff.id}, is not from the task as it is now."

    def _success(self, trigger: Trigger) -> tuple[Run | None, str]:
        """The latest run that proves this way of starting, and what to say of it or of its absence."""
        found = proofs.last_success(self._db, self._task.id, trigger)
        if found is None:
            return None, f"No run {_WAYS[trigger]} has succeeded."
        (run, version), unchanged = found, self._unchanged_since(trigger)
        if version < unchanged.id:
            edited = spoken(unchanged.saved_at, self._task.tzinfo)
            return None, f"Run {run.id} succeeded {_WAYS[trigger]}, but the edit of {edited} voids that."
        if run.problem:
            return None, f"Run {run.id} succeeded {_WAYS[trigger]}, but with a problem: see `rotina log {run.id}`."
        return run, f"Run {run.id} succeeded {_WAYS[trigger]} on {self._spoken(run.finished_at or run.queued_at)}."

    def _unchanged_since(self, trigger: Trigger) -> Version:
        """The oldest version from which on nothing changed that such a run depends on."""
        current = _essence(self._task.definition, trigger)
        versions = proofs.versions(self._db, self._task.id)
        return [next(versions), *takewhile(lambda each: _essence(each.definition, trigger) == current, versions)][-1]

    def _spoken(self, moment: datetime) -> str:
        return spoken(to_instant(moment), self._task.tzinfo)


def _essence(definition: Definition, trigger: Trigger) -> object:
    # The rule stands for `when` and `tz`: the same schedule in other words is no change.
    fields = sorted(_WORK | _STARTING[trigger] - {"when", "tz"})
    schedule = definition.schedule if trigger == "schedule" else None
    values = [getattr(definition.options, field) for field in fields]
    return values, definition.environment, definition.in_worktree, schedule and (schedule.rule, schedule.zone)


def _prepared(checks: Sequence[Check]) -> Layer:
    if wrong := [check for check in checks if check.status != "ok"]:
        return Layer("prepared", "unproved", "\n".join(f"{check.text} {check.fix or ''}".strip() for check in wrong))
    return Layer("prepared", "proved", "\n".join(check.text for check in checks))


def _layer(name: LayerName, is_proved: object, said: str) -> Layer:
    return Layer(name, "proved" if is_proved else "unproved", said)
