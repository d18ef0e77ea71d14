"""Builds a task from a person's answers."""

from rotina.agents.registry import installed_agents
from rotina.config import load_config
from rotina.ledger import tasks
from rotina.model.errors import RefusedError
from rotina.model.masking import mask_options
from rotina.model.options import read_values, set_values
from rotina.model.records import TaskDetail
from rotina.service.catalog import describe_permissions
from rotina.service.context import Context
from rotina.service.defining import check_name, draft
from rotina.service.tasks import add
from rotina.taskfiles.interview import Person, Site, interview
from rotina.taskfiles.taskfile import write_task_file


def new_task(context: Context, person: Person, name: str | None = None) -> TaskDetail:
    """Raises `RefusedError` with the reason if the work does not suit a schedule, or the person declines."""

    def check_free(typed: str) -> None:
        check_name(typed)
        if tasks.find(context.db, typed):
            raise RefusedError(f"There is already a task '{typed}'. Use another name.")

    if name:
        check_free(name)
    site = Site(
        has_workers=context.db.is_shared,
        agents=installed_agents(load_config(context.home), context.environment),
        define=lambda options: draft(context, name or "", read_values(options)).definition,
    )
    options = interview(person, site)
    name = name or person.answer("A name for it:", check=check_free)
    made = draft(context, name, read_values(options))
    person.tell(write_task_file(name, mask_options(set_values(made.definition.options))))
    person.tell(f"It will run {made.definition.words}: {describe_permissions(made.permissions, made.definition)}.")
    if not person.confirm("Add it?", default=True):
        raise RefusedError("Nothing was added. To add it later, save the text above and give it to `rotina apply`.")
    return add(context, name, options)
