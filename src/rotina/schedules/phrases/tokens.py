"""A phrase as tokens, with a cursor for the grammar to move."""

import re
from collections.abc import Callable
from typing import TypeVar
from unicodedata import combining, normalize

from rotina.model.errors import InvalidError, did_you_mean
from rotina.schedules.phrases.vocabulary import LONGEST_SPELLING, MEANINGS, NUMBERS

Found = TypeVar("Found")

_PIECE = (
    r"[0-9]{4}-[0-9-]{3,5}t[0-9:.]+(?:z|[+-][0-9:]+)?"  # an ISO instant
    r"|[0-9]{4}-[0-9]+-[0-9]+|[0-9]+-[0-9]+-[0-9]{4}"  # a date with dashes
    r"|:?[0-9]+(?:[:./][0-9]+)*|[^\W\d_]+|\S"
)
_MOST_DIGITS = 9
_ELSEWHERE = {
    "for por": "Give the end with --until, or the number of runs with --limit.",
    "times twice vezes x": "Name the times of day, or give the number of runs with --limit.",
    "utc gmt z est edt cst cdt mst mdt pst pdt et pt cet cest bst brt brasilia": "Give the zone with --tz.",
    "ago atras": "Give a time in the future.",
    "biweekly bimonthly quinzenal quinzenalmente": "It has two meanings: write 'every 2 weeks' or the like.",
    "quarterly trimestralmente": "Write 'every 3 months on the 1st at 9', or name the months.",
    "holiday holidays feriado feriados": "Holidays are not known here: check for them with --if.",
}
EXAMPLES = "Try 'tomorrow at 9', 'every 10m', 'weekdays at 09:00', a cron line or an RRULE."


class Tokens:
    def __init__(self, text: str) -> None:
        self.tokens: list[str] = []
        self.spellings: list[str] = []
        self.position = 0
        marked = re.sub(r"(?<=[0-9])\.?[ºª]", "°", text.rstrip(".!"))
        plain = "".join(letter for letter in normalize("NFKD", marked).casefold() if not combining(letter))
        self._translate(re.findall(_PIECE, plain))

    def peek(self, ahead: int = 0) -> str:
        """The token that far from the cursor, or '' beyond the phrase."""
        index = self.position + ahead
        return self.tokens[index] if 0 <= index < len(self.tokens) else ""

    def spelling(self, ahead: int = 0) -> str:
        return self.spellings[self.position + ahead] if self.peek(ahead) else ""

    def advance(self) -> str:
        self.position += 1
        return self.peek(-1)

    def take(self, *choices: str) -> str:
        """Move past the first of these token sequences that comes next, and return it. Else ''."""
        for choice in choices:
            wanted = choice.split()
            if self.tokens[self.position : self.position + len(wanted)] == wanted:
                self.position += len(wanted)
                return choice
        return ""

    def number(self) -> int | None:
        return int(self.advance()) if self.peek().isdigit() else None

    def attempt(self, read: Callable[["Tokens"], Found]) -> Found:
        """What `read` finds at the cursor. If that is None or False, the cursor stays where it was."""
        start = self.position
        found = read(self)
        if found is None or found is False:
            self.position = start
        return found

    def ahead(self, read: Callable[["Tokens"], Found]) -> Found:
        """What `read` would find, without moving the cursor."""
        start = self.position
        found = read(self)
        self.position = start
        return found

    def listed(self, read: Callable[["Tokens"], Found | None]) -> list[Found]:
        """As many as follow one another with a comma or 'and' between them."""
        items = []
        found = self.attempt(read)
        while found is not None:
            items.append(found)
            found = self.attempt(lambda _: read(self) if self.take(", and", ",", "and") else None)
        return items

    def rest(self) -> str:
        """What is left, as it was typed."""
        return " ".join(filter(None, self.spellings[self.position :])).replace("_", " ")

    def _translate(self, pieces: list[str]) -> None:
        index = 0
        while index < len(pieces):
            length, tokens = _meaning(pieces[index : index + LONGEST_SPELLING])
            spelling = "_".join(pieces[index : index + length])
            index += length
            if not self._absorb(tokens, spelling):
                self.tokens += tokens
                self.spellings += [spelling] + [""] * (len(tokens) - 1)

    def _absorb(self, tokens: list[str], spelling: str) -> bool:
        """Deal with what only makes sense joined to the token before: the 'five' of 'twenty-five'."""
        if spelling == ".":
            return True
        joined = self.spellings[-1:] in (["-"], ["e"])
        if spelling in ("hour", "hourly") and self.spellings[-2:] == ["half", "-"]:
            del self.tokens[-1], self.spellings[-1]
            return False
        tens = NUMBERS.get("".join(self.spellings[-1 - joined :][:1]), 0)
        units = ["2", "th"] if spelling == "second" and self.spellings[-1:] == ["-"] else tokens
        if tens < 20 or not spelling.isalpha() or units[0] not in list("123456789"):
            return False
        whole = "_".join([*self.spellings[-1 - joined :], spelling])
        self.tokens[-1 - joined :] = [str(tens + int(units[0])), *units[1:]]
        self.spellings[-1 - joined :] = [whole] + [""] * (len(units) - 1)
        return True


def _meaning(pieces: list[str]) -> tuple[int, list[str]]:
    """How many of these pieces the longest known spelling takes, and its tokens."""
    for length in range(len(pieces), 0, -1):
        if tokens := MEANINGS.get("_".join(pieces[:length])):
            return length, tokens
    piece = pieces[0]
    if piece.isascii() and piece.lstrip(":")[:1].isdigit():
        if re.search(f"[0-9]{{{_MOST_DIGITS + 1}}}", piece):
            raise InvalidError(f"the number {piece[:20]} is too large. {EXAMPLES}")
        return 1, [piece]
    if piece in ("/", "."):
        return 1, [piece]
    advice = next((advice for words, advice in _ELSEWHERE.items() if piece in words.split()), None)
    if advice is None:
        advice = f"{did_you_mean(piece, (word for word in MEANINGS if word.isalpha()))} {EXAMPLES}".strip()
    raise InvalidError(f"{piece[:40]!r} is not understood here. {advice}")
