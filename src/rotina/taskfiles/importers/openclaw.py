"""OpenClaw's jobs: the output of `openclaw cron list --all --json`, or an older jobs.json."""

import os
import shlex

from rotina.model.errors import InvalidError
from rotina.taskfiles.importers.job import Job, Record, Source, exact, fed, listed, read_json

_HOW_TO_LIST = "Run `openclaw cron list --all --json | rotina import openclaw -`."
_BOOKKEEPING = "updatedAtMs description state status deleteAfterRun wakeMode nextRunAtMs lastRunAtMs lastRunStatus"


def read(source: Source) -> list[Job]:
    path = source.path or source.folder("OPENCLAW_STATE_DIR", ".openclaw")
    if os.path.isdir(path) or not source.path:
        stores = [os.path.join(path, name) for name in ("cron/jobs.json", "jobs.json")]
        if not (store := next(filter(os.path.isfile, stores), None)):
            raise InvalidError(f"There is no {stores[0]}. {_HOW_TO_LIST}")
        path = store
    document = read_json(path)
    entries = listed(path, document, "jobs")
    if entries is None:
        raise InvalidError(f"{path} has no 'jobs'. {_HOW_TO_LIST}")
    jobs = [Job(where=f"{path}, job {number + 1}", switch_off="") for number in range(len(entries))]
    for job, entry in zip(jobs, entries, strict=True):
        with job.translating():
            _translate(job, Record(entry), source.now)
    if isinstance(document, dict) and document.get("hasMore"):
        jobs.append(
            Job(where=path, switch_off="", title="more", refusal="The list has further pages. Import those too.")
        )
    return jobs


def _translate(job: Job, record: Record, now: int) -> None:
    key = str(record.take("id", object) or record.need("jobId", str))
    job.title = record.take("name", str) or key
    created = record.instant("createdAtMs")
    job.identity = (key, created or job.title)
    job.switch_off = f"Run `openclaw cron disable {shlex.quote(key)}`."
    if record.take("trigger", object):
        raise InvalidError(
            "Its trigger is JavaScript for OpenClaw's own tools, and without it the job would run on every tick. "
            "Add it with `rotina add`, with that condition as --if, --if-changed or --if-new."
        )
    job.note_if_off(record.take("enabled", bool))
    schedule, payload = record.inner("schedule"), record.inner("payload")
    _schedule(job, schedule, created, now)
    _action(job, payload)
    if (session := record.word("sessionTarget")) not in ("", "isolated") and "prompt" in job.options:
        job.notes.append(f"It ran in OpenClaw's session '{session}'. Each run now starts a new conversation.")
    delivery = record.take("delivery", dict[str, object])
    if delivery and delivery.get("mode") != "none":
        way = delivery.get("channel") or delivery.get("mode")
        job.notes.append(f"Its delivery ({way}) is not carried over: it reports to the inbox. See --notify.")
    record.ignore(*_BOOKKEEPING.split())
    job.note_unread(record, schedule, payload)


def _schedule(job: Job, schedule: Record, created: int | None, now: int) -> None:
    match kind := schedule.word("kind"):
        case "at":
            if not (instant := schedule.instant("at") or schedule.instant("atMs")):
                raise InvalidError("It has no 'schedule.at'.")
            job.once_at(instant, now)
        case "every":
            seconds, rest = divmod(schedule.need("everyMs", int), 1000)
            anchor = schedule.instant("anchorMs") or created
            if rest:
                job.notes.append(f"Its interval loses {rest} ms: Rotina counts whole seconds.")
            job.options["when"] = f"every {seconds}s" + (f" starting {exact(anchor)}" if anchor else "")
        case "cron":
            job.options.update(when=_five_fields(job, schedule.need("expr", str)), tz=schedule.take("tz", str))
            if schedule.take("staggerMs", int):
                job.notes.append("It starts on time, without OpenClaw's stagger.")
        case _:
            raise InvalidError(f"Rotina has no schedule like '{kind}'. Look at --on for events.")


def _five_fields(job: Job, expression: str) -> str:
    fields = expression.split()
    if len(fields) != 6:
        return expression
    if not fields[0].isdecimal():
        raise InvalidError(f"'{expression}' runs several times a minute. Add it with an interval, such as 'every 30s'.")
    if fields[0].strip("0"):
        job.notes.append(f"It starts on the minute, not at second {fields[0]}.")
    return " ".join(fields[1:])


def _action(job: Job, payload: Record) -> None:
    match kind := payload.word("kind"):
        case "agentturn" | "systemevent":
            job.options["prompt"] = payload.need("message" if kind == "agentturn" else "text", str)
            if model := payload.take("model", str):
                job.notes.append(f"Its model, {model}, is OpenClaw's name for it. Choose one with --model.")
        case "command":
            command, given = shlex.join(payload.need("argv", list[str])), payload.take("input", str)
            variables = payload.take("env", dict[str, str]) or {}
            job.options.update(command=fed(command, given) if given else command, project=payload.take("cwd", str))
            job.options["env"] = [f"{name}={value}" for name, value in variables.items()]
        case _:
            raise InvalidError(f"A payload of the kind '{kind}' works only in OpenClaw. Rewrite it as a command.")
    if (seconds := payload.take("timeoutSeconds", float)) is not None:
        job.options["timeout"] = f"{seconds:.0f}s" if seconds else "none"
    tools = payload.take("toolsAllow", list[str])
    if tools is not None and "*" not in tools and "prompt" in job.options:
        job.options["sandbox"] = "read-only"
        job.notes.append(f"It was held to some tools ({', '.join(tools) or 'none'}), so it arrives read-only.")
