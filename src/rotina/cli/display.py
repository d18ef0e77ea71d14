"""Pleasant on a terminal, plain in a pipe. Text from runs never reaches a terminal as control codes."""

import os
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime

import click

from rotina.model.instants import wall_clock
from rotina.model.quantities import spell_duration
from rotina.model.records import to_json
from rotina.model.text import visible

Cell = str | tuple[str, str | None]  # text, or text and its colour

COLOURS = {
    **dict.fromkeys(["succeeded", "active", "proved", "ok"], "green"),
    **dict.fromkeys(["failed", "failure", "interrupted", "stalled", "stopped"], "red"),
    **dict.fromkeys(["missed", "waiting", "paused", "approval", "question"], "yellow"),
    **dict.fromkeys(["running", "queued", "finding"], "cyan"),
    **dict.fromkeys(["skipped", "completed", "notice"], "bright_black"),
}


def is_terminal() -> bool:
    return sys.stdout.isatty()


def paint(text: str, colour: str | None = None, *, bold: bool = False) -> str:
    """`text` made safe, and coloured unless NO_COLOR is set. Colour is dropped again in a pipe."""
    if not (colour or bold) or os.environ.get("NO_COLOR"):
        return visible(text)
    return click.style(visible(text), fg=colour, bold=bold or None)


def dim(text: str) -> str:
    return paint(text, "bright_black")


def cost(dollars: float | None) -> str:
    return "cost unknown" if dollars is None else f"{dollars:.4f} USD" if dollars < 1 else f"{dollars:,.2f} USD"


def state(word: str, detail: str | None = None) -> tuple[str, str | None]:
    return f"{word} ({detail})" if detail else word, COLOURS.get(word)


def say(text: str = "") -> None:
    click.echo(visible(text))


def warn(text: str | None) -> None:
    if text:
        click.echo(paint(text, "yellow"), err=True)


def complain(text: str) -> None:
    click.echo(f"{paint('Error:', 'red', bold=True)} {visible(text)}", err=True)


def print_json(value: object) -> None:
    import msgspec

    encoded = to_json(value)
    click.echo(msgspec.json.format(encoded) if is_terminal() else encoded)


def when(moment: datetime | None) -> str:
    """Relative on a terminal; exact in a pipe."""
    if moment is None:
        return "-"
    return relative(moment) if is_terminal() else moment.isoformat(timespec="seconds")


def relative(moment: datetime) -> str:
    ahead = round(moment.timestamp() * 1000) - wall_clock()
    if abs(ahead) < 1000:
        return "now"
    return f"in {spell_duration(ahead + 500)}" if ahead > 0 else f"{spell_duration(-ahead)} ago"


def exact(moment: datetime) -> str:
    shown = f"{moment:%a %Y-%m-%d %H:%M:%S}" if moment.second else f"{moment:%a %Y-%m-%d %H:%M}"
    return f"{shown} {getattr(moment.tzinfo, 'key', None) or moment.tzname()}"


def one_line(text: str | None) -> str:
    return " ".join((text or "")[:400].split())


def indented(text: str, prefix: str = "  ") -> str:
    return "\n".join(prefix + line for line in visible(text).split("\n"))


def fields(pairs: Iterable[tuple[str, str | None]]) -> None:
    """Labelled lines. Those with no value are left out."""
    shown = [(label, value) for label, value in pairs if value]
    width = max((len(label) for label, _ in shown), default=0)
    for label, value in shown:
        click.echo(f"  {dim(label.ljust(width))}  {indented(value, ' ' * (width + 4)).lstrip()}")


def table(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """Aligned columns. On a terminal, the widest give way until a row fits."""
    columns = list(zip([(heading.upper(), "bright_black") for heading in headings], *rows, strict=True))
    texts = [[visible(cell if isinstance(cell, str) else cell[0]) for cell in column] for column in columns]
    widths = [max(map(_width, set(column))) for column in texts]
    if is_terminal():
        room = (os.get_terminal_size(sys.stdout.fileno()).columns or 80) - 2 * (len(widths) - 1)
        while sum(widths) > room and max(widths) > 12:
            widths[widths.index(max(widths))] -= 1
    shown = map(_column, columns, texts, widths)
    click.echo("\n".join(["  ".join(row).rstrip() for row in zip(*shown, strict=True)]))


def _column(cells: Sequence[Cell], texts: list[str], width: int) -> list[str]:
    """Most columns repeat a few values, and each is laid out once."""
    has_colour, distinct = is_terminal(), dict(zip(cells, texts, strict=True))
    laid_out = {
        cell: paint(_fitted(text, width), cell[1]) if has_colour and isinstance(cell, tuple) else _fitted(text, width)
        for cell, text in distinct.items()
    }
    return [laid_out[cell] for cell in cells]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from unicodedata import combining, east_asian_width

    return sum(0 if combining(letter) else 1 + (east_asian_width(letter) in "WF") for letter in text)


def _fitted(text: str, width: int) -> str:
    if _width(text) > width:
        text = text[: width - 1]
        while _width(text) >= width:
            text = text[:-1]
        text += "…"
    return text + " " * (width - _width(text))
