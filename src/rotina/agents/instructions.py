"""Reads instruction files for an agent, which leaves out those of a project that it is told not to trust.

They are read outside the sandbox and an earlier run may have written them, so they lead nowhere that the
run itself could not look.
"""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from rotina.model.errors import InvalidError, RunError
from rotina.model.limits import read_text
from rotina.model.permissions import Confinement


def project_instructions(confinement: Confinement, names: Sequence[str]) -> str:
    """The first of `names` in each folder, from the repository's root down to the run's."""
    folders = folders_down_to(confinement.folder)
    root = max((depth for depth, folder in enumerate(folders) if (folder / ".git").exists()), default=-1)
    found = (readable((folder / name for name in names), confinement) for folder in folders[root:])
    return "\n\n".join(quoted(files[0]) for files in found if files)


def folders_down_to(folder: str) -> list[Path]:
    return [*reversed(Path(folder).parents), Path(folder)]


def readable(paths: Iterable[Path], confinement: Confinement) -> list[Path]:
    """Those that are plain files, neither hidden nor one of the system's windows on a process."""
    return [
        path
        for path in paths
        if os.path.isfile(path)
        and confinement.access_to(str(path)) != "none"
        and not os.path.realpath(path).startswith("/proc/")
    ]


def quoted(path: Path) -> str:
    try:
        return f"Instructions from {path}:\n\n{read_text(str(path)).strip()}"
    except InvalidError as error:
        raise RunError("setup", f"An instruction file cannot be used. {error}") from None
