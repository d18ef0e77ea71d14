"""What a task's definition and its latest runs say about it."""

import re
from collections.abc import Iterator

from rotina import schedules
from rotina.ledger import history
from rotina.ledger.database import Database
from rotina.ledger.tasks import StoredTask
from rotina.model.instants import DAY
from rotina.model.text import shorten
from rotina.oversight.doctor.findings import ok, problem, warning
from rotina.oversight.records import Check

# Beginnings of words, in English and Portuguese. A prompt is only ever warned about on this evidence.
_STOPS = r"\b(stop|until|finish|done|complete|end\b|ends\b|give up|once\b|par[ea]r?\b|até\b|termin|conclu|encerr)"
_REPORTS = (
    r"\b(report|tell|say|name|list|summar|notify|alert|speak|show|answer|describe|flag|mention|give|rank|explain"
    r"|relat|inform|avis|diga|resum|mostr|respond|descrev|apont|expli)"
)
_LOOKS_BACK = (
    r"\b(as (we )?(discussed|agreed)|we (discussed|agreed|talked)|(this|our) (conversation|chat|thread)"
    r"|where (we|you) left off|como (combinamos|conversamos|discutimos)|(nesta|nossa) conversa|de onde paramos)"
)
_DENIAL = r"(?im)^.*\b(blocked|denied)\b.*$"


def about(db: Database, task: StoredTask) -> Iterator[Check]:
    options = task.definition.options
    if task.attention:
        yield problem("state", "Rotina paused it.", task.attention)
    elif not task.approved:
        yield problem("state", "An agent set it up, and no person has approved it.", "See `rotina inbox`.")
    yield from _denials(db, task)
    if options.prompt:
        yield from _need_of_conversation(task)
    yield _stopping(task)
    if options.prompt and not (options.consume or options.collect):
        yield _reporting(task)


def _says(task: StoredTask, pattern: str) -> bool:
    return re.search(pattern, task.definition.options.prompt or "", re.IGNORECASE) is not None


def _denials(db: Database, task: StoredTask) -> Iterator[Check]:
    run = history.latest_started(db, task.id)
    if run and run.problem and run.enforced_by not in (None, "none"):
        lines = [shorten(found[0], 300) for found in re.finditer(_DENIAL, run.summary or "")]
        if lines:
            fix = (
                f"See `rotina log {run.id}`. If the task needs that, `rotina edit {task.name}` with --network, "
                "--writable DIR or --allow RULE."
            )
            yield warning("blocked", "\n".join([f"In run {run.id}:", *lines[-5:]]), fix)


def _need_of_conversation(task: StoredTask) -> Iterator[Check]:
    definition, edit = task.definition, f"rotina edit {task.name}"
    looks_back = _says(task, _LOOKS_BACK)
    if not definition.options.thread:
        if looks_back:
            text = "The prompt refers to a conversation, and each run starts a new one."
            yield warning("context", text, f"Put what it needs in the prompt, or `{edit} --thread ID`.")
        return
    is_rare = task.schedule is not None and (schedules.shortest_gap(task.schedule) or 0) >= DAY
    if not looks_back and (is_rare or definition.options.forever):
        text = "It is lasting work in one conversation, which every wake-up reads again and makes longer."
        yield warning("context", text, f"If the prompt stands by itself, `{edit} --unset thread`.")
    else:
        yield ok("context", "As a heartbeat it has its conversation's history at each wake-up.")


def _stopping(task: StoredTask) -> Check:
    definition, edit = task.definition, f"rotina edit {task.name}"
    options = definition.options
    if definition.timeout is None:
        return warning("stop", "A run that hangs would never end.", f"`{edit} --timeout 2h`.")
    if options.thread and not definition.is_once and not _says(task, _STOPS):
        text = "The prompt does not seem to say when the watching is over."
        return warning("stop", text, f"Add a line such as 'Stop when the deploy has ended' with `{edit} --prompt`.")
    if options.prompt and options.forever and not options.day_budget:
        fix = f"`{edit}` with --limit N, --until WHEN or --day-budget AMOUNT."
        return warning("stop", "It calls a model without end, and has no budget for the day.", fix)
    return ok("stop", "Each run has a time limit.")


def _reporting(task: StoredTask) -> Check:
    if _says(task, _REPORTS) or task.definition.options.report == "always" or task.definition.is_once:
        return ok("report", "It says what to report.")
    fix = f"Add what is worth telling you, and when to stay silent, with `rotina edit {task.name} --prompt`."
    return warning("report", "The prompt does not seem to say what to report.", fix)
