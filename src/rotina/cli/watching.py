"""Shows a run as it goes, and asks in place when it needs an answer."""

import sys

import click

from rotina.cli import display
from rotina.cli.inbox import show_item
from rotina.model.errors import RefusedError
from rotina.model.quantities import spell_duration
from rotina.model.records import Item, Run
from rotina.model.text import plain_output, shorten, visible
from rotina.model.transcript import Entry
from rotina.service import inbox, runs
from rotina.service.context import Context

_LOOKS = {
    "prompt": ("> ", "bright_black"),
    "thinking": ("  ", "bright_black"),
    "message": ("", None),
    "tool": ("$ ", "cyan"),
    "result": ("  ", "bright_black"),
    "note": ("! ", "yellow"),
}


def show_entry(entry: Entry, *, brief: bool = False) -> None:
    if entry.kind == "output":
        if display.is_terminal():
            click.echo(visible(plain_output(entry.text)), nl=False)
        else:
            click.echo(entry.text.encode(), nl=False)
    elif not (brief and (entry.kind in ("prompt", "thinking") or _is_verdict(entry))):
        prefix, colour = _LOOKS[entry.kind]
        text = shorten(entry.text, 1500) if brief and entry.kind == "result" else entry.text
        click.echo(display.paint(display.indented(text.rstrip(), prefix), colour))


def _is_verdict(entry: Entry) -> bool:
    """The run's ending shows it in words."""
    return entry.kind == "message" and entry.text.startswith("{") and '"verdict"' in entry.text


def watch(context: Context, run: Run, *, as_json: bool) -> None:
    """Stay with a run that the user has just started, and exit as it did. Ctrl-C stops it."""
    try:
        for news in runs.follow(context, run.id):
            if isinstance(news, Item):
                _ask(context, news, in_place=sys.stdin.isatty() and display.is_terminal() and not as_json)
            elif not as_json:
                show_entry(news, brief=True)
    except (KeyboardInterrupt, click.Abort):
        display.warn(f"\nStopping run {run.id}.")
        if runs.get(context, run.id).is_active:
            runs.stop(context, run.task)
    run = runs.get(context, run.id)
    if as_json:
        display.print_json(run)
    else:
        show_ending(run)
    sys.exit(0 if run.state == "succeeded" else 1)


def show_ending(run: Run) -> None:
    """On stderr, so that a pipe gets a command's output and nothing else."""
    if run.thread and run.summary and run.state == "succeeded":
        display.say(f"\n{run.summary}")
        display.say(f"Next step: {run.next_step}" if run.next_step else "")
    text, colour = display.state(run.state, run.reason)
    line = f"Run {run.id} {display.paint(text, colour)}"
    if run.started_at and run.finished_at:
        line += f" in {spell_duration(max(round((run.finished_at - run.started_at).total_seconds() * 1000), 0))}"
    if tokens := run.input_tokens + run.output_tokens:
        line += f", {tokens:,} tokens, {display.cost(run.cost_usd)}"
    if run.state == "succeeded":
        line += (
            ", with a problem: see `rotina inbox`."
            if run.problem
            else ", with nothing to report."
            if run.verdict == "nothing"
            else "."
        )
    else:
        line += f". {visible(run.summary or '')}"
    click.echo(line.rstrip(), err=True)


def _ask(context: Context, item: Item, *, in_place: bool) -> None:
    show_item(item, to_errors=True, with_hint=not in_place)
    if not in_place:
        return
    try:
        if item.kind == "question":
            inbox.reply(context, item.id, click.prompt("Your answer"))
            return
        choice = click.prompt("Allow it? (y)es, (n)o or (a)lways", type=_ANSWERS, show_choices=False)
        if choice.startswith("n"):
            inbox.deny(context, item.id)
        else:
            inbox.approve(context, item.id, always=choice.startswith("a"))
    except RefusedError as error:  # it was decided elsewhere meanwhile
        display.warn(str(error))


_ANSWERS = click.Choice(["y", "n", "a", "yes", "no", "always"], case_sensitive=False)
