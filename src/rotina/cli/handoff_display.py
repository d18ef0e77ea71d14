"""How requests look on a terminal."""

import json
from collections.abc import Sequence

import click

from rotina.cli import display
from rotina.handoff.trail import AnswerView, Handoff

_COLOURS = {
    **dict.fromkeys(["requested", "working"], "cyan"),
    **dict.fromkeys(["answered", "refused", "released"], "yellow"),
    **dict.fromkeys(["impeded", "failed", "indeterminate", "divergent"], "red"),
    "used": "green",
}


def table(handoffs: Sequence[Handoff]) -> None:
    if not handoffs:
        display.say("No requests. `rotina handoff send --help` shows how to send one.")
        return
    display.table(["id", "condition", "from", "to", "changed", "about"], map(_row, handoffs))


def whole(handoff: Handoff) -> None:
    name = display.paint(f"{handoff.id} r{handoff.revision}", bold=True)
    click.echo(f"{name}  {display.paint(_condition(handoff), _COLOURS.get(handoff.condition))}")
    inputs = (", ".join(filter(None, [each.path, each.edition, each.period])) for each in handoff.inputs)
    voids = " (voids the earlier answer)" if handoff.invalidates else ""
    display.fields(
        [
            ("Why", handoff.reason),
            ("From", handoff.origin),
            ("To", handoff.recipient),
            ("Asks", handoff.ask),
            ("Changes", handoff.changes and handoff.changes + voids),
            ("Inputs", "\n".join(inputs)),
            ("Criterion", handoff.criterion),
            ("Acceptance", handoff.acceptance),
            ("Authorises", handoff.effects),
            ("Reserved", handoff.reserved),
            ("Demand", handoff.demand),
            ("Folder", handoff.exchange and f"{handoff.exchange}/{handoff.folder}"),
        ]
    )
    if handoff.answer:
        _heading("Out of scope" if handoff.answer.out_of_scope else "Answer")
        _answer(handoff.answer)
    if handoff.use:
        _heading("Refusal" if handoff.use.refused else "Use")
        display.say(display.indented(handoff.use.note))
    if handoff.trail:
        click.echo()
        rows: list[list[display.Cell]] = [
            [
                display.when(mark.at),
                f"r{mark.revision}",
                (mark.what, _COLOURS.get(mark.what)),
                display.one_line(mark.by),
                display.one_line(mark.text),
            ]
            for mark in handoff.trail
        ]
        display.table(["when", "rev", "step", "by", "note"], rows)


def _row(handoff: Handoff) -> list[display.Cell]:
    return [
        f"{handoff.id} r{handoff.revision}" if handoff.revision > 1 else handoff.id,
        (_condition(handoff), _COLOURS.get(handoff.condition)),
        display.one_line(handoff.origin) or "?",
        display.one_line(handoff.recipient) or "?",
        display.when(handoff.updated_at),
        display.one_line(handoff.reason or handoff.ask),
    ]


def _condition(handoff: Handoff) -> str:
    remarks = [f"r{each}'s answer is unused" for each in handoff.unused_answers if each != handoff.revision]
    if handoff.answer and handoff.answer.out_of_scope:
        remarks.insert(0, "out of scope")
    return f"{handoff.condition} ({'; '.join(remarks)})" if remarks else handoff.condition


def _heading(text: str) -> None:
    click.echo(f"\n{display.paint(text, bold=True)}")


def _answer(answer: AnswerView) -> None:
    display.fields(
        [
            ("Result", answer.file or _result(answer.result)),
            ("Coverage", answer.coverage),
            ("Checks", answer.checks),
            ("Effects", answer.effects),
            ("Limits", answer.limits),
            ("Next", answer.next_step),
        ]
    )


def _result(result: object) -> str | None:
    if result is None or isinstance(result, str):
        return result
    items = result if isinstance(result, list) and result else [result]
    return "\n".join(item if isinstance(item, str) else json.dumps(item, ensure_ascii=False) for item in items)
