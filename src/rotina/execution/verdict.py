"""The verdict that an agent ends with: how it is asked for, and how it is read."""

import re
from typing import Any, get_args

import msgspec
from msgspec import Struct

from rotina.agents.contract import Reply
from rotina.model.errors import InvalidError
from rotina.model.limits import parse_json
from rotina.model.outcome import VerdictKind


class FollowUpWish(Struct):
    when: str
    prompt: str


class HandoffWish(Struct):
    to: str
    ask: str
    criterion: str
    inputs: list[str] = []


class Verdict(Struct):
    verdict: VerdictKind
    summary: str
    next_step: str | None = None
    follow_up: FollowUpWish | None = None
    handoff: HandoffWish | None = None


def strict_object(**properties: dict[str, Any]) -> dict[str, Any]:
    """The form of JSON Schema that every model accepts: all keys required, and no others."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _optional(schema: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": [schema, {"type": "null"}]}


_TEXT = {"type": "string"}
SCHEMA = strict_object(
    verdict={"type": "string", "enum": list(get_args(VerdictKind))},
    summary=_TEXT,
    next_step=_optional(_TEXT),
    follow_up=_optional(strict_object(when=_TEXT, prompt=_TEXT)),
    handoff=_optional(strict_object(to=_TEXT, ask=_TEXT, criterion=_TEXT, inputs={"type": "array", "items": _TEXT})),
)

INSTRUCTIONS = """\
End with one JSON object, through your structured-output tool if you have one:
- "verdict": "nothing" if there is nothing that the person needs to hear; "finding" if there is; "finished" if
  what you were asked to watch has ended, well or badly; "gave-up" if you could not do the task.
- "summary": the whole report, in Markdown. The person reads this and not the conversation.
- "next_step": what they should do about it, or null.
- "follow_up": null, or {"when": "in 10 minutes", "prompt": "..."} to be woken once more in this conversation.
- "handoff": null, or {"to": "...", "ask": "...", "criterion": "...", "inputs": ["path"]} to ask another
  project for something. Use these two only if the task calls for them. You have no other way to schedule."""


def structured_answer(reply: Reply) -> object:
    """What the protocol carried, or else the JSON object that the last message is, or ends with."""
    if reply.structured is not None:
        return reply.structured
    text = reply.text.strip().removesuffix("```").rstrip()
    if not text.endswith("}"):
        return None
    starts = [opening.end() - 1 for opening in re.finditer(r"^(?:```(?:json)?)?[ ]?\{", text, re.MULTILINE)]
    for start in reversed(starts[-3:]):
        try:
            return parse_json("the answer", text[start:])
        except InvalidError:
            continue
    return None


def read_verdict(reply: Reply) -> Verdict:
    """An answer with no valid verdict is a finding: when in doubt, show it."""
    whole = reply.text.strip() or msgspec.json.encode(reply.structured).decode()
    try:
        verdict = msgspec.convert(structured_answer(reply), Verdict)
    except msgspec.ValidationError:
        return Verdict("finding", whole)
    if verdict.verdict != "nothing" and not verdict.summary.strip():
        verdict.summary = whole
    return verdict
