"""Calls git so that it runs no program but itself, whatever the work tree holds."""

import os
from collections.abc import Iterable, Mapping

from rotina.model.errors import RunError
from rotina.model.permissions import is_within
from rotina.processes.supervisor import Completed, Supervisor

GITLINK = "160000"  # the mode of a submodule in the index

_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.untrackedCache": "false",
    "core.splitIndex": "false",
    "core.ignoreStat": "false",
    "core.safecrlf": "false",
    "submodule.recurse": "false",
    "fetch.recurseSubmodules": "false",
    "push.recurseSubmodules": "no",
    "log.showSignature": "false",
    "protocol.ext.allow": "never",
    "maintenance.auto": "false",
    "gc.auto": "0",
}
_NO_FILTER = {"clean": "", "smudge": "", "process": "", "required": "false"}
_VARIABLES = {
    "LC_ALL": "C",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_REPLACE_OBJECTS": "1",
}
# Of git's own variables only these say how to connect and who one is, not which repository to use.
_KEPT_PREFIXES = ("GIT_SSH", "GIT_SSL", "GIT_ASKPASS", "GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CONFIG_")


class Git:
    """One work tree and its git directory. Both are named, so no `.git` file is ever believed."""

    def __init__(
        self, supervisor: Supervisor, environment: Mapping[str, str], top: str, directory: str | None = None
    ) -> None:
        self.supervisor = supervisor
        self.top = top
        self.environment = _cleaned(environment, top)
        self._variables = {**self.environment, **_VARIABLES}
        if directory:
            self._variables.update(GIT_DIR=directory, GIT_WORK_TREE=top)
        self._override(_SETTINGS)
        entries = [entry.partition("\n") for entry in self.records("config", "--list", "-z")]
        self.config = {key: value for key, _, value in entries[: -len(_SETTINGS)]}
        # The user names a filter's command, but it may be a script in the tree, or import from it.
        self.filters = self.names_in("filter")
        for name in self.filters:
            self._override({f"filter.{name}.{key}": value for key, value in _NO_FILTER.items()})
        self.identity = {
            "user.name": self.config.get("user.name") or "Rotina",
            "user.email": self.config.get("user.email") or "rotina@localhost",
        }
        self._override(self.identity)

    def __call__(self, *arguments: str, given: str = "", **variables: str) -> str:
        """What the command prints, less the last line end. A failure is raised in git's words."""
        result = self.attempt(*arguments, given=given, **variables)
        if result.status:
            raise RunError("git", f"`git {arguments[0]}` failed in {self.top}: {complaint(result)}")
        return result.output.removesuffix("\n")

    def attempt(self, *arguments: str, given: str = "", **variables: str) -> Completed:
        output, errors = bytearray(), bytearray()
        with self.supervisor.start(["git", *arguments], self.top, self._variables | variables) as process:
            process.write(os.fsencode(given))
            process.close_input()
            while chunk := process.read():
                (errors if chunk.is_error else output).extend(chunk.data)
            # File names and patches need not be UTF-8, and must survive byte for byte.
            return Completed(process.wait(), os.fsdecode(bytes(output)), errors.decode(errors="replace"))

    def records(self, *arguments: str, given: str = "") -> list[str]:
        return self(*arguments, given=given).split("\0")[:-1]

    def names_in(self, section: str) -> list[str]:
        """The subsections of the configuration, such as the names of the remotes."""
        keys = (key.removeprefix(f"{section}.") for key in self.config if key.startswith(f"{section}."))
        return sorted({key.rpartition(".")[0] for key in keys if "." in key})

    def resolve(self, name: str, kind: str = "commit") -> str | None:
        result = self.attempt("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{{kind}}}")
        return None if result.status else result.output.strip()

    def refs(self, *prefixes: str) -> dict[str, str]:
        lines = self("for-each-ref", "--format=%(refname) %(objectname)", *prefixes).split("\n")
        return dict(line.split(" ") for line in lines if line)

    def commits(self, tips: Iterable[str], *, beyond: Iterable[str]) -> list[str]:
        """The commits that lead to `tips` and to none of `beyond`, newest first."""
        given = "".join([*(f"{tip}\n" for tip in tips), *(f"^{tip}\n" for tip in beyond)])
        return self("rev-list", "--ignore-missing", "--stdin", given=given).split()

    def commit(self, tree: str, parent: str, message: str) -> str:
        return self("commit-tree", tree, "-p", parent, given=message.replace("\0", "") + "\n")

    def update_refs(self, tips: Mapping[str, str]) -> None:
        self("update-ref", "--stdin", given="".join(f"update {ref} {tip}\n" for ref, tip in tips.items()))

    def _override(self, settings: Mapping[str, str]) -> None:
        # Variables and not `-c`, which cannot name a key with `=` in it.
        count = int(self._variables.get("GIT_CONFIG_COUNT", "0"))
        for number, (key, value) in enumerate(settings.items(), count):
            self._variables[f"GIT_CONFIG_KEY_{number}"] = key
            self._variables[f"GIT_CONFIG_VALUE_{number}"] = value
        self._variables["GIT_CONFIG_COUNT"] = str(count + len(settings))


def as_records(paths: Iterable[str]) -> str:
    return "".join(f"{path}\0" for path in paths)


def complaint(result: Completed) -> str:
    lines = [line.strip() for line in result.errors.splitlines() if line.strip()]
    said = " ".join([line for line in lines if not line.startswith("hint:")][-6:])
    return (said or f"exit status {result.status}").rstrip(".") + "."


def _cleaned(environment: Mapping[str, str], top: str) -> dict[str, str]:
    kept = {
        name: value
        for name, value in environment.items()
        if name.startswith(_KEPT_PREFIXES) or not name.startswith("GIT_")
    }
    kept.pop("GIT_CONFIG_PARAMETERS", None)  # it would outrank the settings above
    folders = kept.get("PATH", os.defpath).split(os.pathsep)
    kept["PATH"] = os.pathsep.join(f for f in folders if os.path.isabs(f) and not is_within(f, top))
    return kept
