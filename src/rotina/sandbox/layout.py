"""A confinement as it lies on the disk right now, whichever sandbox is to enforce it."""

import contextlib
import os
from pathlib import Path, PurePath
from typing import Literal

from msgspec import Struct

from rotina.model.errors import RunError
from rotina.model.permissions import Confinement

Access = Literal["write", "read", "none"]


class Layout(Struct, frozen=True, kw_only=True):
    folder: str
    network: bool
    layers: dict[str, Access] = {}  # by real path, outermost first

    @classmethod
    def of(cls, confinement: Confinement) -> "Layout":
        layers: dict[str, Access] = {}
        for path, access in confinement.layers():
            real = os.path.realpath(path)
            if access == "write":
                _check_writable(path, real)
                layers.setdefault(real, access)
            elif layers.get(real) != "none":
                layers[real] = access
        return cls(
            folder=os.path.realpath(confinement.folder),
            network=confinement.network,
            layers=dict(sorted(layers.items())),
        )

    def around(self, path: str) -> Access:
        """The access to the folder that holds `path`."""
        return next((self.layers[above] for above in _ancestors(path) if above in self.layers), "read")

    def ways_through(self, access: Access) -> list[str]:
        """The folders that lead to a layer from an enclosing one with this access.

        A run that could rename one of them could put something of its own in that layer's place.
        """
        folders = {above for path in self.layers for above in _ancestors(path)} - self.layers.keys()
        return sorted(folder for folder in folders if self.around(folder) == access)


def mount_points() -> set[str]:
    """In every sandbox on the machine. Removing such a path from outside would lift its protection."""
    points = set()
    for table in Path("/proc").glob("[0-9]*/mountinfo"):
        with contextlib.suppress(OSError):
            points |= {os.fsdecode(line.split()[4]) for line in table.read_bytes().splitlines()}
    return {point.replace("\\040", " ") for point in points}


def _ancestors(path: str) -> list[str]:
    return [str(parent) for parent in PurePath(path).parents]


def _check_writable(path: str, real: str) -> None:
    if real != os.path.normpath(path):
        raise RunError(
            "setup",
            f"The writable path {path} now leads to {real} through a symbolic link, which a run may have "
            "planted. Put the folder back, or edit the task to name the real one.",
        )
    if not os.path.exists(path):
        raise RunError("setup", f"The writable path {path} does not exist. Create it, or edit the task.")
