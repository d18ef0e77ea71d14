"""Reads a shell line just far enough for rules to be applied to it. Nothing here runs or expands anything."""

import re

# What no shell expands or acts on: bare characters, single quotes, and double quotes without $, ` or \.
_PLAIN_WORD = r"""(?:[\w@%+=:,./-]|'[^']*+'|"[^"$`\\!]*+")++"""
_PLAIN_TOKEN = rf"[ \t]++|(?P<joint>&&|\|\||[;|\n])|(?P<harmless>2>&1(?![^ \t;|\n]))|(?P<word>{_PLAIN_WORD})"
_QUOTED = r"""'([^']*)'|"([^"]*)\""""


def plain_commands(line: str) -> list[list[str]] | None:
    """The words of each command, or None unless the shell would run exactly these and do nothing else."""
    commands: list[list[str]] = [[]]
    position = 0
    pattern = re.compile(_PLAIN_TOKEN)
    while position < len(line):
        token = pattern.match(line, position)
        if token is None:
            return None
        if token["joint"]:
            commands.append([])
        elif token["word"]:
            if token["word"].startswith("="):  # zsh expands it to a program's path
                return None
            commands[-1].append(re.sub(_QUOTED, r"\1\2", token["word"]))
        position = token.end()
    return [words for words in commands if words]


def possible_commands(line: str) -> list[list[str]]:
    """The words of whatever might run, at any depth of quoting or substitution. Errs towards too much."""
    commands = plain_commands(line)
    if commands is None:  # where one command ends cannot be told
        return [possible_words(line)]
    return [possible_words(" ".join(words)) for words in commands]


def possible_words(text: str) -> list[str]:
    bare = re.sub(r"""\\\n|\$?['"]|\\""", "", text)
    return re.findall(r"[^\s;&|()`<>{}]+", re.sub(r"\$\{?IFS\}?", " ", bare))
