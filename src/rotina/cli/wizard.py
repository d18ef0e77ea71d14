"""new."""

from collections.abc import Callable

import click

from rotina.cli import display
from rotina.cli.catalog import show_task
from rotina.cli.common import ensure_scheduler, json_option
from rotina.model.errors import RotinaError
from rotina.model.text import visible
from rotina.service.context import Context


@click.command()
@click.argument("name", required=False)
@json_option
def new(name: str | None, as_json: bool) -> None:
    """Build a task by answering questions, or hear why not to schedule it."""
    from rotina.service.interviewing import new_task

    context = Context.open()
    show_task(new_task(context, _Terminal(to_errors=as_json), name), as_json=as_json, verb="Added")
    ensure_scheduler(context)


class _Terminal:
    def __init__(self, *, to_errors: bool) -> None:
        self._to_errors = to_errors

    def tell(self, text: str) -> None:
        click.echo(f"\n{visible(text.rstrip())}", err=self._to_errors)

    def confirm(self, question: str, *, default: bool) -> bool:
        return click.confirm(question, default, prompt_suffix=" ", err=self._to_errors)

    def answer(self, question: str, *, default: str | None = None, check: Callable[[str], object] | None = None) -> str:
        while True:
            typed: str = click.prompt(
                question, default, prompt_suffix=" ", show_default=bool(default), err=self._to_errors
            ).strip()
            if not typed and default != "":
                continue
            try:
                if check:
                    check(typed)
                return typed
            except RotinaError as error:
                display.warn(str(error))
