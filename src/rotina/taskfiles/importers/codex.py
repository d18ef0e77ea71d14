"""The Codex app's automations: a folder for each, with an automation.toml in it."""

import copy
import glob
import os
import tomllib

from rotina.model.errors import InvalidError
from rotina.taskfiles.importers.job import Job, Record, Source
from rotina.taskfiles.taskfile import read_source

_FILE = "automation.toml"


def read(source: Source) -> list[Job]:
    path = source.path or source.folder("CODEX_HOME", ".codex")
    files = [path] if source.path else []
    if os.path.isdir(path):
        patterns = (_FILE, f"*/{_FILE}", f"automations/*/{_FILE}")
        files = [file for pattern in patterns for file in sorted(glob.glob(f"{glob.escape(path)}/{pattern}"))]
    return [job for file in files for job in _jobs(file)]


def _jobs(path: str) -> list[Job]:
    folder = os.path.dirname(os.path.abspath(path))
    job = Job(where=path, title=os.path.basename(folder), switch_off="Pause it under Automations in the Codex app.")
    projects: list[str] = []
    with job.translating():
        try:
            record = Record(tomllib.loads(read_source(path)))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InvalidError(f"It is not valid TOML: {error}.") from None
        projects = _translate(job, record)
    if os.path.exists(memory := os.path.join(folder, "memory.md")):
        job.notes.append(f"Its memory, {memory}, stays behind. A task keeps notes in its ROTINA_STATE folder.")
    return [_in_project(job, project, is_only=len(projects) == 1) for project in projects] or [job]


def _translate(job: Job, record: Record) -> list[str]:
    """Returns the folders that it runs in."""
    key = record.take("id", str) or job.title
    job.title = record.take("name", str) or key
    job.identity = (key, record.take("created_at", object))
    if (status := record.word("status")) == "deleted":
        job.ended = "It was deleted at the source."
        return []
    job.note_if_off(status in ("", "active"))
    rule = record.need("rrule", str)
    job.options = {
        "when": rule,
        "prompt": record.need("prompt", str),
        "agent": "codex",
        "model": record.take("model", str),
        "effort": record.take("reasoning_effort", str),
    }
    if "DTSTART" not in rule.upper():
        job.notes.append("Its rule names no zone or start, and Codex has read such hours as UTC too: check the times.")
    if (policy := record.word("notification_policy")) == "failed_runs_only":
        job.options["report"] = "problems"
    elif policy:
        job.notes.append(f"Its notification policy, {policy}, is not carried over. See --report.")
    if setup := record.take("local_environment_config_path", str):
        job.notes.append(f"Its environment, {setup}, is not set up. Give that script as --setup.")
    projects = _places(job, record)
    record.ignore("version", "updated_at")
    job.note_unread(record)
    return projects


def _places(job: Job, record: Record) -> list[str]:
    kind, workspace = record.word("kind"), record.word("execution_environment")
    projects, target = record.take("cwds", list[str]), record.take("target", dict[str, object]) or {}
    if kind == "heartbeat":
        job.options["thread"] = record.need("target_thread_id", str)
        return []
    if kind not in ("", "cron"):
        raise InvalidError(f"Rotina does not know automations of the kind '{kind}'.")
    job.options["workspace"] = workspace or None
    if projects:
        return list(dict.fromkeys(projects))
    if target.get("type") == "projectless":
        return ["~"]
    job.notes.append("It names no folder: check where it will run.")
    return []


def _in_project(job: Job, project: str, *, is_only: bool) -> Job:
    """Codex runs an automation once in each of its folders, so each becomes a task."""
    job = copy.deepcopy(job)
    job.identity += (project,)
    job.options.update({"no_project": True, "workspace": None} if project == "~" else {"project": project})
    if not is_only:
        job.title += f"-{os.path.basename(project.rstrip('/'))}"
    return job
