"""The form that adds or edits a task. Its fields are the options, each as text."""

import os
from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from starlette.responses import Response

from rotina.api import Rotina, TaskDetail
from rotina.model.errors import RotinaError
from rotina.model.options import OPTIONS, Option, field_named, read_values, spelled
from rotina.service import overview, taskfiles
from rotina.web.endpoints import add_task, edit_task
from rotina.web.operation import Operation
from rotina.web.rendering import fragment, page

# The template places these by hand, and the rest under Advanced. An empty folder stands for `no_project`.
_PLACED = "prompt command agent model effort project no_project sandbox network when limit".split()
_LABELS = {
    "tz": "Time zone",
    "project": "Folder",
    "sandbox": "Permissions",
    "when": "Schedule",
    "mcp": "MCP servers",
    "env": "Variables",
    "on": "Start on",
}


class Field(Struct):
    name: str
    option: Option
    text: str

    @property
    def label(self) -> str:
        return _LABELS.get(self.name) or self.name.replace("-", " ").capitalize()


def new(rotina: Rotina, template: str | None = None, **settings: str) -> Response:
    """With a template, first its placeholders, and then the form that they fill in."""
    templates = taskfiles.templates()
    chosen = next((each for each in templates if each.name == template), None)
    if chosen and chosen.placeholders and not settings:
        return page(rotina, "template.html", template=chosen)
    assignments = [f"{name.removeprefix('set-')}={value}" for name, value in settings.items()]
    options = taskfiles.from_template(template, assignments, {}) if template else {}
    values = {"project": _started_in(), **read_values(options)}
    return _form(rotina, None, values, name=template or "", templates=[] if template else templates)


def _started_in() -> str:
    """A person who ran `rotina web` in a project most likely means that one. A service starts in none."""
    try:
        folder = os.getcwd()
    except FileNotFoundError:
        return ""
    return "" if folder in ("/", os.path.realpath(os.path.expanduser("~"))) else folder


def edit(rotina: Rotina, name: str) -> Response:
    task = rotina.task(name)
    return _form(
        rotina, task, {field_named(option): value for option, value in task.options.items()}, name=name, templates=[]
    )


def _form(rotina: Rotina, task: TaskDetail | None, values: Mapping[str, Any], **more: object) -> Response:
    fields = {field: Field(spelled(field), option, _as_text(values.get(field))) for field, option in OPTIONS.items()}
    advanced: dict[str, list[Field]] = {}
    for name, field in fields.items():
        if name not in _PLACED:
            advanced.setdefault(field.option.group, []).append(field)
    agents, installed = overview.agents(rotina.context)
    offered = {"agents": agents, "installed": installed, "projects": overview.projects(rotina.context)}
    return page(rotina, "task_form.html", task=task, fields=fields, advanced=advanced, **offered, **more)


def _as_text(value: object) -> str:
    if isinstance(value, list | tuple):
        return "\n".join(value)
    return "true" if value is True else str(value or "")


def save_new(rotina: Rotina, name: str, fields: dict[str, str]) -> TaskDetail:
    return add_task(rotina, name.strip(), **_values(fields))


def save_edit(rotina: Rotina, name: str, fields: dict[str, str]) -> TaskDetail:
    """The form sends only what was changed in it, so the rest stays as it is, credentials and anchor included."""
    return edit_task(rotina, name, **_values(fields)) if fields else rotina.task(name)


def _values(fields: Mapping[str, str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, text in fields.items():
        field = field_named(name)
        lines = [line for line in text.split("\n") if line.strip()]
        values[field] = None if not lines else lines if OPTIONS[field].shape == "list" else text
    return values


def preview(rotina: Rotina, fields: dict[str, str], task: str | None = None) -> Response:
    """Of what saving these fields would give."""
    try:
        schedule, runs = overview.preview(rotina.context, _values(fields), task)
    except RotinaError as error:
        return fragment("preview.html", problem=str(error))
    return fragment("preview.html", problem=None, schedule=schedule, runs=runs)


PAGES = [
    Operation("GET /new", new, more={}),
    Operation("POST /new", save_new),
    Operation("GET /tasks/{name}/edit", edit),
    Operation("POST /tasks/{name}/edit", save_edit),
    Operation("POST /preview", preview),
]
