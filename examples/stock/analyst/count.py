"""Reads a stock count, whether it is a clean CSV file or one that a Brazilian spreadsheet saved."""

import csv
import io
import re
import unicodedata
from decimal import Decimal
from typing import NamedTuple

COLUMNS = ("item", "saldo", "minimo")
# By decimal mark: a number whose thousands may be set off by the other mark.
NUMBERS = {
    ".": r"[-+]?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?(?<=\d)([Ee][-+]?\d\d?)?",
    ",": r"[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?(?<=\d)([Ee][-+]?\d\d?)?",
}


class CountError(Exception):
    """The count cannot be read without guessing."""


class Row(NamedTuple):
    item: str
    balance: Decimal | None
    minimum: Decimal | None


def read_count(path):
    try:
        lines = list(table(path.read_text(encoding="utf-8-sig")))
        cells = [(line, cell) for line, _, *numbers in lines for cell in numbers if cell]
        mark = decimal_mark(cells)
        rows = {}
        for line, item, *numbers in lines:
            if not item or bare(item) in rows:
                raise CountError(f"line {line} needs an item name of its own, and has {item!r}.")
            rows[bare(item)] = Row(item, *(number(cell, mark) if cell else None for cell in numbers))
    except UnicodeDecodeError:
        raise CountError(f"{path.name} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except (CountError, csv.Error) as error:
        raise CountError(f"{path.name}: {error}") from None
    if not rows:
        raise CountError(f"{path.name} lists no items.")
    return list(rows.values())


def table(text):
    """The line number and the three cells of each row below the header, whose separator is the file's."""
    for separator in ";\t,|":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        header = next((names for row in reader if set(COLUMNS) <= set(names := [*map(bare, row)])), None)
        if header:
            break
    else:
        raise CountError("no line has the column names item, saldo and minimo.")
    if repeated := [name for name in COLUMNS if header.count(name) > 1]:
        raise CountError(f"there are two columns called {repeated[0]}. Keep one.")
    for row in reader:
        cells = [" ".join(cell.split()) for cell in row] + [""] * len(header)
        if any(cells[len(header) :]):
            raise CountError(f"line {reader.line_num} has more cells than the header. Quote decimal commas.")
        item, balance, minimum = (cells[header.index(name)] for name in COLUMNS)
        is_decoration = bare(item) == "total" or item.startswith("```") or [*map(bare, row)] == header
        if (item or balance or minimum) and not is_decoration:
            yield reader.line_num, item, *(re.sub(r"\s", "", n).replace("−", "-") for n in (balance, minimum))


def decimal_mark(cells):
    """The one mark by which every number of the file can be read, or either if they agree."""
    marks = list(NUMBERS)
    for line, cell in cells:
        marks = [mark for mark in marks if re.fullmatch(NUMBERS[mark], cell)]
        if not marks:
            raise CountError(f"line {line}: {cell!r} is not a number written like the others.")
    for line, cell in cells:
        if number(cell, marks[0]) != number(cell, marks[-1]):
            raise CountError(f"line {line}: {cell!r} could be thousands or a fraction. Give it two decimals.")
    return marks[0]


def number(cell, mark):
    return Decimal(cell.replace("," if mark == "." else ".", "").replace(",", "."))


def bare(name):
    """`Mínimo` is `minimo`."""
    letters = unicodedata.normalize("NFKD", name.strip().casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
