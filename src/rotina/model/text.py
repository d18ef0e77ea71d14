"""Small operations on text that came from users, commands and agents."""

import re

# Control characters show as their symbols; those that reorder text, as a replacement mark.
_VISIBLE = {
    **{code: 0x2400 + code for code in range(32) if chr(code) not in "\n\t"},
    **dict.fromkeys([*range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)], 0xFFFD),
}


def visible(text: str) -> str:
    """What a person reads is what is there: nothing in it can move a cursor or hide a word."""
    return text if text.isprintable() else text.replace("\r\n", "\n").translate(_VISIBLE)


def plain_output(text: str) -> str:
    """A program's output without its colour codes, and with each redrawn line on a line of its own."""
    return re.sub(r"\x1b\[[0-9;]*m", "", text).replace("\r\n", "\n").replace("\r", "\n")


def shorten(text: str, most: int) -> str:
    """Keep the start and the end, which is where output says what it is and how it went."""
    if len(text) <= most:
        return text
    half = most // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters cut …]\n{text[-half:]}"


def storable(text: str) -> str:
    """PostgreSQL stores no NUL, and no database stores half a surrogate pair."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


def digest(*parts: object) -> str:
    from hashlib import blake2b

    return blake2b("\0".join(map(str, parts)).encode(errors="replace"), digest_size=16).hexdigest()
