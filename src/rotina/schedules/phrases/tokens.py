"""A phrase as tokens, with a cursor for the grammar to move."""

import re
from collections.abc import Callable
from typing import TypeVar
from unicodedata import combining, normalize

from rotina.model.errors import InvalidError, did_you_mean
from rotina.schedules.phrases.vocabulary import LONGEST_SPELLING, MEANINGS, MONTHS, NUMBERS, WEEKDAYS

Found = TypeVar("Found")

_PIECE = (
    r"[0-9]{4}-[0-9-]{3,5}t[0-9:.]+(?:z|[+-][0-9:]+)?"  # an ISO instant
    r"|[0-9]{4}-[0-9]+-[0-9]+|[0-9]+-[0-9]+-[0-9]{4}"  # a date with dashes
    r"|:?[0-9]+(?:[:./][0-9]+)*|[^\W\d_]+|\S"
)
_MOST_DIGITS = 9
_FEIRAS = {"2": "segunda", "3": "terca", "4": "quarta", "5": "quinta", "6": "sexta"}
_ELSEWHERE = {
    "times twice vezes x": "Name the times of day, or give the number of runs with --limit.",
    "utc gmt z est edt cst cdt mst mdt pst pdt et pt cet cest bst brt brasilia": "Give the zone with --tz.",
    "africa america asia australia europe": "Give the zone with --tz.",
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
        self._offsets: dict[int, int] = {}
        marked = re.sub(r"([0-9]+)\.?([ºª])", _ordinal, text.rstrip(".!"))
        self._text = "".join(letter for letter in normalize("NFKD", marked).casefold() if not combining(letter))
        self._translate(list(re.finditer(_PIECE, self._text)))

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
        first = self.peek()
        for choice in choices:
            if not choice.startswith(first):
                continue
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

    def since(self, start: int) -> set[str]:
        return set(self.tokens[start : self.position])

    def rest(self) -> str:
        """The start of what is left of the text."""
        return self._text[self._offsets.get(self.position, 0) :][:60]

    def _translate(self, matches: list[re.Match[str]]) -> None:
        pieces = [match[0] for match in matches]
        index = 0
        while index < len(pieces):
            length, tokens = _meaning(pieces[index : index + LONGEST_SPELLING])
            spelling = "_".join(pieces[index : index + length])
            if not self._absorb(tokens, spelling):
                self._offsets[len(self.tokens)] = matches[index].start()
                self.tokens += tokens
                self.spellings += [spelling] + [""] * (len(tokens) - 1)
            index += length

    def _absorb(self, tokens: list[str], spelling: str) -> bool:
        """Join to the token before what belongs to it: the dot of 'Jan.', the 'five' of 'twenty-five'."""
        if spelling == ".":
            return "".join(self.tokens[-1:]) in (*WEEKDAYS, *MONTHS, "second", "minute", "hour", "am", "pm")
        start = -2 if self.spellings[-1:] in (["-"], ["e"]) else -1
        tens = NUMBERS.get("".join(self.spellings[start:][:1]), 0)
        if tens < 20 or not spelling.isalpha() or tokens[0] not in list("123456789"):
            return False
        self.tokens[start:] = [str(tens + int(tokens[0])), *tokens[1:]]
        self.spellings[start:] = ["_".join([*self.spellings[start:], spelling])] + [""] * (len(tokens) - 1)
        return True


def _ordinal(match: re.Match[str]) -> str:
    """`1º` is an ordinal, but `2ª` to `6ª` are Monday to Friday, unless they count one: `2ª terça`."""
    following = match.string[match.end() :].lstrip().casefold()
    if match[2] == "ª" and match[1] in _FEIRAS and not following.startswith(("seg", "ter", "qu", "sex")):
        return f" {_FEIRAS[match[1]]} "
    return f"{match[1]}°"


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
