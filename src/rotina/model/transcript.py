"""The few kinds of event that every agent's conversation, and every command's output, is kept as."""

from typing import Literal

from msgspec import Struct

EntryKind = Literal["output", "prompt", "message", "thinking", "tool", "result", "note"]


class Entry(Struct, frozen=True):
    """`output` is a command's; `tool` is a call and `result` what came of it; `note` is Rotina's own."""

    kind: EntryKind
    text: str


class Usage(Struct, frozen=True):
    """What one run spent. Cached tokens count as input; an unknown cost is None, never 0."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost_usd, other.cost_usd) if cost is not None]
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            sum(costs) if costs else None,
        )
