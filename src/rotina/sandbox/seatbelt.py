"""The macOS sandbox: a Seatbelt profile for sandbox-exec. In a profile, the last rule that matches wins."""

from collections.abc import Iterator, Mapping, Sequence

from rotina.model.errors import RunError
from rotina.sandbox.layout import Layout

NAME = "sandbox-exec"

_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read user-preference-read pseudo-tty ipc-posix-sem ipc-posix-shm)
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.system.logger"))
(allow file-read*)
(allow file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (subpath "/dev/fd"))"""

# Addresses only: of the Unix sockets, just the resolver's is opened.
_NETWORK = """\
(allow system-socket)
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup
  (global-name "com.apple.SecurityServer")
  (global-name "com.apple.trustd.agent")
  (global-name "com.apple.ocspd")
  (global-name "com.apple.networkd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.SystemConfiguration.configd"))"""

_RULES = {
    "write": ("allow file-read* file-write*",),
    "read": ("allow file-read*", "deny file-write*"),
    "none": ("deny file-read* file-write*",),
}


def find(environment: Mapping[str, str]) -> str:
    return "/usr/bin/sandbox-exec"


def forbidden(cause: str) -> RunError:
    return RunError(
        "setup",
        f"sandbox-exec cannot make a sandbox here ({cause}). It does not work inside another sandbox: "
        "start the scheduler from a terminal or with `rotina service install`. To do without a sandbox, "
        "give the task --sandbox danger-full-access.",
    )


def confine(program: str, layout: Layout, command: Sequence[str], variables: Mapping[str, str]) -> list[str]:
    profile = [_BASE, _NETWORK] if layout.network else [_BASE]
    parameters = []  # paths are passed apart from the profile, so that no name can be read as a rule
    for number, (rule, scope, path) in enumerate(_path_rules(layout)):
        profile.append(f'({rule} ({scope} (param "P{number}")))')
        parameters.append(f"-DP{number}={path}")
    if variables:
        command = ["/usr/bin/env", *(f"{name}={value}" for name, value in variables.items()), *command]
    return [program, "-p", "\n".join(profile), *parameters, "--", *command]


def _path_rules(layout: Layout) -> Iterator[tuple[str, str, str]]:
    for path, access in layout.layers.items():
        for rule in _RULES[access]:
            yield rule, "subpath", path
    for path in (*layout.layers, *layout.ways_through("write")):
        yield "deny file-write-unlink", "literal", path
    hidden = [path for path, access in layout.layers.items() if access == "none"]
    for path in (*hidden, *layout.ways_through("none")):
        yield "allow file-read-metadata", "literal", path  # resolving a path inside looks at each folder
