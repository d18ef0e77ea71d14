"""Durations and budgets, as people type them."""

import re
from typing import Literal

from msgspec import Struct

from rotina.model.errors import InvalidError
from rotina.model.instants import DAY, HOUR, MINUTE, SECOND
from rotina.model.transcript import Usage

_UNITS = {
    name: length
    for length, names in {
        SECOND: "s sec secs second seconds seg segundo segundos",
        MINUTE: "m min mins minute minutes minuto minutos",
        HOUR: "h hr hrs hour hours hora horas",
        DAY: "d day days dia dias",
        7 * DAY: "w week weeks semana semanas",
    }.items()
    for name in names.split()
}
_AMOUNT = r"(\d{1,9}(?:\.\d{1,3})?)\s*([a-z]*)\s*"
_LONGEST = 36500 * DAY


def parse_duration(text: str) -> int:
    """Milliseconds, from `90s`, `1h30m` or `10 minutes`."""
    typed = text.strip().lower()
    total, position = 0.0, 0
    while part := re.compile(_AMOUNT).match(typed, position):
        amount, unit = part.groups()
        if not unit and part.end() == len(typed):
            raise InvalidError(f"'{text}' is ambiguous without a unit. Write {amount}s, {amount}m or {amount}h.")
        if unit not in _UNITS:
            break
        total, position = total + float(amount) * _UNITS[unit], part.end()
    if not typed or position < len(typed):
        raise InvalidError(f"'{text}' is not a duration. Write it like 90s, 10m, 2h, 3d or 10 minutes.")
    if total > _LONGEST:
        raise InvalidError(f"'{text}' is longer than a hundred years. Give a shorter duration.")
    return round(total)


def spell_duration(length: int) -> str:
    """The two largest units: `1h 30m`."""
    if length < SECOND:
        return f"{length}ms"
    parts: list[str] = []
    for size, unit in ((DAY, "d"), (HOUR, "h"), (MINUTE, "m"), (SECOND, "s")):
        count, length = divmod(length, size)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return " ".join(parts[:2]).strip()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class Budget(Struct, frozen=True):
    amount: float
    unit: Literal["USD", "tokens"]

    def left_after(self, spent: Usage) -> float:
        return self.amount - (spent.tokens if self.unit == "tokens" else spent.cost_usd or 0)

    def __str__(self) -> str:
        if self.unit == "tokens":
            return f"{self.amount:.0f} tokens"
        return f"{self.amount:.6f}".rstrip("0").rstrip(".") + " USD"


def parse_budget(text: str) -> Budget:
    typed = text.strip().lower()
    number = r"(\d{1,12}(?:\.\d{1,6})?|\.\d{1,6})"
    budget = None
    if money := re.fullmatch(rf"(?:us\$|\$|usd)\s*{number}|{number}\s*(?:usd|\$|dollars?)", typed):
        budget = Budget(float(money[1] or money[2]), "USD")
    elif tokens := re.fullmatch(r"(\d{1,12})()\s*tokens?", typed) or re.fullmatch(
        rf"{number}\s*([km])\s*tokens?", typed
    ):
        budget = Budget(round(float(tokens[1]) * {"": 1, "k": 10**3, "m": 10**6}[tokens[2]]), "tokens")
    if budget is None or budget.amount <= 0:
        raise InvalidError(f"'{text}' is not a budget. Write an amount above zero, like 2.50 USD or 200k tokens.")
    return budget
