"""Keeps a run from leaving, in its project, what the person's own unsandboxed agent would later run."""

import contextlib
import os
from collections.abc import Iterator, Sequence

from rotina.model.permissions import Confinement


class ProjectGuard:
    """An agent's folder and files of configuration, at the top of the project.

    Those that exist are to be mounted read-only, and a missing folder is made for the length of the run.
    A mount holds neither a link nor a missing file, whose stand-in would end up in commits: what the run
    puts in such a place is renamed as soon as it is seen.
    """

    def __init__(self, confinement: Confinement, folder: str, files: Sequence[str] = ()) -> None:
        exposed = confinement.sandboxed and confinement.access_to(confinement.folder) == "write"
        self.read_only = [f"{confinement.folder}/{name}" for name in (folder, *files) if exposed]
        self._stand_ins = [path for path in self.read_only[:1] if not os.path.lexists(path)]
        self._unheld = {
            path: os.path.realpath(path) if os.path.lexists(path) else None
            for path in self.read_only
            if path not in self._stand_ins and (os.path.islink(path) or not os.path.exists(path))
        }

    @contextlib.contextmanager
    def standing(self) -> Iterator[None]:
        for path in self._stand_ins:
            os.makedirs(path, exist_ok=True)
        try:
            yield
        finally:
            self.patrol()
            for path in self._stand_ins:
                with contextlib.suppress(OSError):  # the person has begun to use it
                    os.rmdir(path)

    def patrol(self) -> list[str]:
        found = []
        for path, target in self._unheld.items():
            if os.path.lexists(path) and os.path.realpath(path) != target:
                aside = f"{path}.from-run-{os.urandom(3).hex()}"
                os.rename(path, aside)
                found.append(f"write {path}, which the agent would load unasked; it is now {aside}")
        return found
