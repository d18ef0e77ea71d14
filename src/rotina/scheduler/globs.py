"""The files that a glob names, found as a shell would: `*`, `?`, `[a-z]`, `{a,b}` and `**`."""

import os
import re
import stat
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase

from msgspec import Struct

from rotina.model.errors import InvalidError
from rotina.model.permissions import is_within

_MOST_SPELLINGS = 1000

# How many of the glob's parts a path may have used up.
_Progress = frozenset[int]


class Glob(Struct, frozen=True):
    base: str  # the real path of the folder in which the wildcards begin
    parts: tuple[tuple[str, ...], ...]  # for each level below it, the patterns that a name may match
    shunned: str  # a folder that no wildcard enters

    @classmethod
    def of(cls, typed: str, folder: str, shunned: str) -> "Glob":
        """A path with no wildcard names a file or, if it is a folder, all that is in it."""
        path = os.path.expanduser(typed)
        base, names = "/" if os.path.isabs(path) else folder, [name for name in path.split("/") if name]
        # A name that exists is meant as it is, such as the `[id]` of a web route.
        while names and (not set(names[0]) & set("*?[{") or os.path.isdir(os.path.join(base, names[0]))):
            base = os.path.join(base, names.pop(0))
        base = os.path.realpath(base)
        if not names and not (path.endswith("/") or os.path.isdir(base)):
            base, name = os.path.split(base)
            return cls(base, ((name,),), shunned)
        if not names or path.endswith("/"):
            names.append("**")
        if names[-1] == "**":
            names.append("*")
        return cls(base, tuple(map(_spellings, names)), shunned)

    @property
    def is_deep(self) -> bool:
        return len(self.parts) > 1

    def files_at(self, path: str, on_error: Callable[[OSError], None]) -> Iterator[tuple[str, os.stat_result]]:
        """The matching files at or below `path`, which is the base or lies in it."""
        progress = self._closed({0})
        for name in filter(None, path.removeprefix(self.base).split("/")):
            progress = self._step(progress, name)
        pending = [(path, progress)]
        while pending:
            path, progress = pending.pop()
            if not progress or (is_within(path, self.shunned) and not is_within(self.base, self.shunned)):
                continue
            try:
                status = os.stat(path)
                if not stat.S_ISDIR(status.st_mode):
                    if len(self.parts) in progress and path != self.base:
                        yield path, status
                elif progress != {len(self.parts)}:
                    if os.path.islink(path):  # it could lead round in a circle
                        progress = frozenset(at for at in progress if self.parts[at : at + 1] != (("**",),))
                    pending += [(os.path.join(path, name), self._step(progress, name)) for name in os.listdir(path)]
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError as error:
                on_error(error)

    def _step(self, progress: _Progress, name: str) -> _Progress:
        reached = set()
        for at in progress - {len(self.parts)}:
            if any(_matches(name, pattern) for pattern in self.parts[at]):
                reached.add(at if self.parts[at] == ("**",) else at + 1)
        return self._closed(reached)

    def _closed(self, reached: set[int]) -> _Progress:
        """`**` may also stand for no folder at all."""
        for at, part in enumerate(self.parts):
            if at in reached and part == ("**",):
                reached.add(at + 1)
        return frozenset(reached)


def _matches(name: str, pattern: str) -> bool:
    is_hidden = name.startswith(".") and not pattern.startswith(".")
    return name == pattern or (not is_hidden and fnmatchcase(name, pattern))


def _spellings(pattern: str) -> tuple[str, ...]:
    found = [""]
    for index, piece in enumerate(re.split(r"\{([^{},]*+,[^{}]*+)\}", pattern)):
        endings = piece.split(",") if index % 2 else [piece]
        if len(found) * len(endings) > _MOST_SPELLINGS:
            raise InvalidError(f"Its braces give over {_MOST_SPELLINGS:,} patterns. Use a wildcard in their place.")
        found = [start + ending for start in found for ending in endings]
    return tuple(found)
