"""Templates, and a task as a file."""

from collections.abc import Mapping, Sequence

from rotina.ledger import tasks
from rotina.model.errors import InvalidError
from rotina.model.masking import mask_options
from rotina.model.options import field_named
from rotina.service.coherence import displaced
from rotina.service.context import Context
from rotina.taskfiles.templates import Template, load_template, template_names


def templates(only: str | None = None) -> list[Template]:
    return [load_template(name) for name in ([only] if only else template_names())]


def from_template(template: str, settings: Sequence[str], options: Mapping[str, object]) -> dict[str, object]:
    """Options for `tasks.add`. `settings` are KEY=VALUE, and `options` win over the template's own."""
    if malformed := [setting for setting in settings if "=" not in setting]:
        raise InvalidError(f"--set: '{malformed[0]}' is not of the form KEY=VALUE.")
    filled = load_template(template).filled(dict(setting.split("=", 1) for setting in settings))
    given = {field_named(option): value for option, value in options.items()}
    gone = displaced(given)
    return {**{field: value for field, value in filled.items() if field not in gone}, **given}


def export(context: Context, name: str) -> str:
    """The text of a task's file, with its credentials masked."""
    from rotina.taskfiles.restating import portable_options
    from rotina.taskfiles.taskfile import write_task_file

    return write_task_file(name, mask_options(portable_options(tasks.named(context.db, name))))
