"""How an agent is started for one turn, and what each kind of agent adds to that."""

import os
from collections.abc import Callable, Iterable, Mapping

from msgspec import Struct, structs

from rotina.model.permissions import Confinement
from rotina.model.transcript import Usage


class Launch(Struct, frozen=True, kw_only=True):
    argv: list[str]
    environment: dict[str, str]
    confinement: Confinement
    preface: str = ""  # goes before the prompt
    began: Callable[[str], None] = lambda _thread: None
    # For an agent whose own reports fall short: all that a conversation has spent.
    meter: Callable[[str], Usage | None] | None = None
    # Undoes what the sandbox could not prevent, and says what that was. Called after each tool.
    patrol: Callable[[], list[str]] = list


def extended(
    confinement: Confinement,
    *,
    writable: Iterable[str] = (),
    read_only: Iterable[str] = (),
    hidden: Iterable[str] = (),
) -> Confinement:
    """With more layers. Those that only take away are left out where they would give something."""
    guarded = [path for path in map(os.path.realpath, read_only) if confinement.access_to(path) != "none"]
    return structs.replace(
        confinement,
        writable=(*confinement.writable, *writable),
        read_only=(*confinement.read_only, *guarded),
        hidden=(*confinement.hidden, *hidden),
    )


def own_folder(path: str) -> str:
    os.makedirs(path, mode=0o700, exist_ok=True)
    return os.path.realpath(path)


def mirror(real: str, copy: str, *, without: Iterable[str] = ()) -> str:
    """Make a folder of links to what `real` holds: a program finds it all, but adds only to the copy."""
    copy = own_folder(copy)
    if os.path.isdir(real):
        for name in set(os.listdir(real)).difference(without):
            os.symlink(f"{real}/{name}", f"{copy}/{name}")
    return copy


def home_of(environment: Mapping[str, str]) -> str:
    return environment.get("HOME") or os.path.expanduser("~")
