"""Claude Code's scheduled tasks: the desktop app's, their SKILL.md files, and a project's own."""

import glob
import os
import re

from rotina import schedules
from rotina.model.errors import InvalidError
from rotina.taskfiles.front_matter import has_front_matter, split_document
from rotina.taskfiles.importers.job import Job, Record, Source, listed, read_json
from rotina.taskfiles.taskfile import read_source

_SKILL = "SKILL.md"
_APP_TABLE = "scheduled-tasks.json"
_PROJECT_TABLE = "scheduled_tasks.json"
_IN_A_FOLDER = (
    *(f"{above}{_APP_TABLE}" for above in ("", "*/", "*/*/", "claude-code-sessions/*/*/")),
    *(f"{above}{_PROJECT_TABLE}" for above in ("", ".claude/")),
    *(f"{above}{_SKILL}" for above in ("", "scheduled-tasks/*/", ".claude/scheduled-tasks/*/")),
)
_IN_THE_APP = "Switch it off among the scheduled tasks of the Claude desktop app."


def read(source: Source) -> list[Job]:
    files = _files(source)
    jobs = [job for path in files if not _is_skill(path) for job in _table(source, path)]
    scheduled = {job.identity for job in jobs}
    return jobs + [job for job in map(_unscheduled, filter(_is_skill, files)) if job.identity not in scheduled]


def _is_skill(path: str) -> bool:
    return path.lower().endswith(".md")


def _files(source: Source) -> list[str]:
    if source.path and not os.path.isdir(source.path):
        return [source.path]
    usual = [
        os.path.join(source.user_home, "Library/Application Support/Claude"),
        os.path.join(source.folder("XDG_CONFIG_HOME", ".config"), "Claude"),
        source.folder("CLAUDE_CONFIG_DIR", ".claude"),
        os.path.join(source.current_folder, ".claude"),
    ]
    found: list[str] = []
    for folder in [source.path] if source.path else usual:
        # Other folders of skills look just like this one, and those are not tasks.
        skills = [f"*/{_SKILL}"] if os.path.basename(folder.rstrip("/")) == "scheduled-tasks" else []
        for pattern in (*_IN_A_FOLDER, *skills):
            found += sorted(glob.glob(f"{glob.escape(folder)}/{pattern}"))
    return list(dict.fromkeys(map(os.path.realpath, found)))


def _table(source: Source, path: str) -> list[Job]:
    document, translate = read_json(path), _app_task
    entries = listed(path, document, "scheduledTasks") if isinstance(document, dict) else None
    if entries is None:
        entries, translate = listed(path, document, "tasks"), _project_task
    if entries is None:
        raise InvalidError(f"{path} has neither 'scheduledTasks' nor 'tasks'. Name one of Claude's task files.")
    jobs = [Job(where=f"{path}, task {number + 1}", switch_off=_IN_THE_APP) for number in range(len(entries))]
    for job, entry in zip(jobs, entries, strict=True):
        with job.translating():
            record = Record(entry)
            translate(job, record, source, os.path.realpath(path))
            job.note_if_off(record.take("enabled", bool))
            record.ignore("createdAt", "updatedAt", "lastRunAt", "lastFiredAt", "lastScheduledFor")
            job.note_unread(record)
    return jobs


def _app_task(job: Job, record: Record, source: Source, path: str) -> None:
    key = record.need("id", str)
    job.title = record.take("displayName", str) or key
    usual = os.path.join(source.folder("CLAUDE_CONFIG_DIR", ".claude"), "scheduled-tasks", key, _SKILL)
    _read_skill(job, os.path.join(os.path.dirname(path), os.path.expanduser(record.take("filePath", str) or usual)))
    if cron := record.take("cronExpression", str):
        job.options["when"] = cron
    elif fire_at := record.instant("fireAt", source.zone):
        job.once_at(fire_at, source.now)
    else:
        job.notes.append("It has no schedule, so it runs only by hand.")
    folders = [record.take("cwd", str), *(record.take("userSelectedFolders", list[str]) or [])]
    project, *others = list(dict.fromkeys(filter(None, folders))) or [""]
    job.options.update({"project": project} if project else {"no_project": True}, model=record.take("model", str))
    if (in_worktree := record.take("useWorktree", bool)) is not None and project:
        job.options["workspace"] = "worktree" if in_worktree else "local"
    if others:
        job.notes.append(f"It could also write {', '.join(others)}. Add --writable if it must.")
    _note_permissions(job, record)


def _note_permissions(job: Job, record: Record) -> None:
    mode = record.take("permissionMode", str)
    if mode and mode.lower() == "plan":
        job.options["sandbox"] = "read-only"
    elif mode:
        job.notes.append(f"Its permission mode, {mode}, is not carried over: it has Rotina's default sandbox.")
    if approved := record.take("approvedPermissions", list[object]):
        tools = [str(each.get("toolName", each) if isinstance(each, dict) else each) for each in approved]
        job.notes.append(f"Its standing approvals are not carried over: {', '.join(tools)}. See --allow.")


def _project_task(job: Job, record: Record, source: Source, path: str) -> None:
    prompt, cron = record.need("prompt", str), record.need("cron", str)
    job.title = " ".join(prompt[:200].split()[:4])
    folder = os.path.dirname(path)
    project = os.path.dirname(folder) if os.path.basename(folder) == ".claude" else None
    job.identity = (record.take("id", object) or (cron, prompt), project)
    job.switch_off = f"Ask Claude Code to delete it, or remove it from {path}."
    job.options = {"prompt": prompt, "agent": "claude", "when": cron, "project": project}
    job.notes.append("It ran inside an open session. Each run now starts a new conversation.")
    if not record.take("recurring", bool):
        since = record.instant("createdAt") or source.now
        job.once_at(schedules.upcoming(schedules.parse(cron, source.zone, since), since, 1)[0], source.now)


def _unscheduled(path: str) -> Job:
    job = Job(where=path, switch_off=_IN_THE_APP)
    with job.translating():
        _read_skill(job, path)
    job.notes.append("A SKILL.md holds no schedule or folder, so it runs only by hand. Give it --when and --project.")
    job.options["no_project"] = True
    return job


def _read_skill(job: Job, path: str) -> None:
    job.identity = (os.path.realpath(path),)
    job.title = job.title or os.path.basename(os.path.dirname(os.path.abspath(path)))
    prompt = read_source(path)
    if has_front_matter(prompt):
        # A description is free text, often with a colon that YAML would refuse, so only the keys are looked at.
        header, _, prompt = split_document(path, prompt)
        keys = re.findall(r"(?m)^([\w-]+):", header)
        job.note_unread(Record({key: True for key in keys if key.lower() not in ("name", "description")}))
    job.options.update(prompt=prompt, agent="claude")
