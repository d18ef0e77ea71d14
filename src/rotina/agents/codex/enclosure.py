"""What the Codex program itself may see, which its own sandbox then narrows for each command.

Codex can deny a path by itself, but then no folder inside that path can be read-only, and a command that a
person approves loses its worktree and the network. It has no switch for the user's allow rules either, which
run a command outside any sandbox. So on Linux it starts under a few mounts that take both out of its sight.
"""

import contextlib
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import chain
from pathlib import Path
from shlex import quote

from rotina.agents.codex import server
from rotina.agents.contract import Turn
from rotina.agents.reach import beyond_reach
from rotina.model.errors import RunError
from rotina.model.limits import read_text
from rotina.model.permissions import Confinement, is_within
from rotina.processes.supervisor import find_program
from rotina.sandbox import Wrapped, require, seccomp
from rotina.sandbox.bubblewrap import forbidden
from rotina.sandbox.layout import Layout

ENCLOSED = sys.platform == "linux"  # sandboxes do not nest on macOS
LOADER_VARIABLES = ("LD_", "GCONV_PATH")

_EVERYTHING = ("--dev-bind", "/", "/")
_SYSTEM_RULES = "/etc/codex/rules"
_ACCOUNTS = "/etc/passwd"

# Rules are Starlark programs, so the only sure way to drop those that allow is from within.
_WITHOUT_ALLOW = """\
def rule_unless_it_allows(pattern, decision="allow", *more, **named):
    if decision != "allow":
        prefix_rule(pattern, decision, *more, **named)

"""


def codex_home(environment: Mapping[str, str]) -> str:
    user_home = environment.get("HOME") or os.path.expanduser("~")
    return os.path.realpath(environment.get("CODEX_HOME") or os.path.join(user_home, ".codex"))


def launch(name: str, turn: Turn) -> Wrapped:
    confinement = turn.confinement
    if not confinement.sandboxed:
        argv = server.command(find_program(name, turn.environment), turn.environment)
        return Wrapped([*_deny_rules_upheld(turn), *argv], "none", turn.environment)
    enforcer = require(turn.environment)
    environment = beyond_reach(turn.environment, confinement) | {"TMPDIR": turn.scratch}
    argv = server.command(find_program(name, environment), environment)
    if not ENCLOSED:
        return Wrapped(argv, "Codex's sandbox (Seatbelt)", environment)
    _prove_nesting(enforcer)
    hiding = sorted(_hiding(Layout.of(confinement), turn.scratch), key=lambda mount: mount[-1])
    seals = [("--remount-ro", path) for kind, *_, path in hiding if kind == "--tmpfs"]
    mounts = chain(_EVERYTHING, *hiding, *_rules(turn), *_socket_filter(enforcer, turn), *_bash_for_sh(turn), *seals)
    return Wrapped([enforcer, *mounts, "--", *argv], "Codex's sandbox (bubblewrap)", environment)


@contextlib.contextmanager
def placeholders_removed(confinement: Confinement) -> Iterator[None]:
    """Codex guards these names with empty folders, which stay behind if a command is cut short."""
    roots = [path for path, access in confinement.layers() if access == "write" and confinement.sandboxed]
    guarded = [os.path.join(root, name) for root in roots for name in (".git", ".codex", ".agents", ".aws")]
    absent = [path for path in guarded if not os.path.lexists(path)]
    try:
        yield
    finally:
        for path in absent:
            with contextlib.suppress(OSError):
                os.rmdir(path)


def _deny_rules_upheld(turn: Turn) -> list[str]:
    """At full access the mounts would only cost the run its sudo, unless an allow rule could skip a --deny."""
    mounts = list(chain(*_rules(turn))) if turn.has_deny_rules else []
    if not mounts:
        return []
    if not ENCLOSED:
        raise RunError(
            "setup",
            f"At full access, Codex's own rules in {mounts[2]} could overrule the task's --deny. "
            "Give the task --sandbox workspace-write.",
        )
    return [require(turn.environment), *_EVERYTHING, *mounts, "--"]


def _hiding(layout: Layout, scratch: str) -> Iterator[tuple[str, ...]]:
    yield "--bind", scratch, scratch
    hidden = [path for path, access in layout.layers.items() if access == "none"]
    for folder in layout.ways_through("write"):
        if os.path.isdir(folder) and any(is_within(path, folder) for path in hidden):
            yield "--bind", folder, folder  # a mount point cannot be renamed, to be read by a later run
    for path, access in layout.layers.items():
        around = layout.around(path)
        if around == "none":
            if access != "none":
                yield "--bind-try", path, path
        elif access != "none":
            continue
        elif os.path.exists(path) and not os.path.isdir(path):
            yield "--ro-bind", os.devnull, path
        elif os.path.exists(path) or around == "write":
            yield "--tmpfs", path


def _rules(turn: Turn) -> Iterator[tuple[str, ...]]:
    for number, folder in enumerate((f"{codex_home(turn.environment)}/rules", _SYSTEM_RULES)):
        if not os.path.isdir(folder):
            continue
        narrowed = Path(turn.scratch, f"rules-{number}")
        narrowed.mkdir()
        for file in Path(folder).glob("*.rules"):
            rules = re.sub(r"\bprefix_rule\b", "rule_unless_it_allows", read_text(str(file)))
            (narrowed / file.name).write_text(_WITHOUT_ALLOW + rules, encoding="utf-8")
        yield "--ro-bind", str(narrowed), os.path.realpath(folder)


def _socket_filter(enforcer: str, turn: Turn) -> Iterator[tuple[str, ...]]:
    """With the network on, Codex lets a command reach Unix sockets, and so Docker or D-Bus.

    Whichever bubblewrap it finds is made to add the filter. Codex itself and approved commands keep theirs.
    """
    real, stand_in, program = (Path(turn.scratch, name) for name in ("bwrap", "bwrap.sh", "filter.bpf"))
    program.write_bytes(Path(seccomp.filter_file()).read_bytes())
    stand_in.write_text(f'#!/bin/sh\nexec {quote(str(real))} --seccomp 9 "$@" 9<{quote(str(program))}\n')
    stand_in.chmod(0o755)
    yield "--ro-bind", enforcer, str(real)
    found = {
        os.path.realpath(Path(turn.confinement.folder, each, "bwrap")) for each in os.get_exec_path(turn.environment)
    }
    for path in found:
        # A planted link must not get some other file covered.
        if path.endswith("/bwrap") and os.path.isfile(path) and turn.confinement.access_to(path) != "none":
            yield "--ro-bind", str(stand_in), path


def _bash_for_sh(turn: Turn) -> Iterator[tuple[str, ...]]:
    """Commands get the loader's variables from a start-up file, and plain sh, if it is the account's, reads none."""
    if any(name.startswith(LOADER_VARIABLES) for name in turn.environment):
        own_line = rb"^([^:\n]*:[^:\n]*:%d:.*/)sh$" % os.getuid()
        accounts, has_sh = re.subn(own_line, rb"\1bash", Path(_ACCOUNTS).read_bytes(), flags=re.MULTILINE)
        if has_sh:
            (copy := Path(turn.scratch, "passwd")).write_bytes(accounts)
            yield "--ro-bind", str(copy), os.path.realpath(_ACCOUNTS)


@cache  # a failure is not remembered, so a fix takes effect without a restart
def _prove_nesting(program: str) -> None:
    outer = [program, *_EVERYTHING, "--"]
    inner = [program, "--unshare-user", "--unshare-net", "--ro-bind", "/", "/", "--", "/bin/sh", "-c", ":"]
    tried = subprocess.run(outer + inner, input=b"", capture_output=True, env={}, cwd="/")
    if tried.returncode:
        said = tried.stderr.decode(errors="replace").strip()
        raise forbidden(f"Codex needs one sandbox inside another: {said}")
