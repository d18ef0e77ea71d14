"""Recognises the sandbox's refusals in what a command printed, whatever its exit status."""

import re

from rotina.model.permissions import Confinement

# As an error is printed (`touch: x: Read-only file system`, `[Errno 30] Read-only file system: 'x'`),
# which tells it from the same words in a sentence or between quotes.
_AS_ERROR = r"(?im)(?:: |\d\] )(?:{})(?:$|[:,)>]| \(|\.$)"

_REFUSED = _AS_ERROR.format("read-only file system|operation not permitted")
_OFFLINE = _AS_ERROR.format(
    "network is unreachable|connection refused|temporary failure in name resolution"
    "|could(?: not|n't) (?:resolve (?:host|proxy)|connect to server)"
    "|(?:connect|getaddrinfo) (?:ENETUNREACH|ECONNREFUSED|EAI_AGAIN|EPERM) .*"
)
_CURL_OFFLINE = r"(?m)^curl: \([567]\) "
# These are everyday errors too, so they count only beside the name of a hidden path.
_UNREADABLE = _AS_ERROR.format("permission denied|no such file or directory")
_WORD = r"""[^\s:,'"`‘’]+"""
_MOST_LINES = 200
_LONGEST_LINE = 4096


def shows_denial(output: str, confinement: Confinement) -> bool:
    if not confinement.sandboxed:
        return False
    output = output.replace("\r\n", "\n")
    if re.search(_REFUSED, output):
        return True
    if not confinement.network and (re.search(_OFFLINE, output) or re.search(_CURL_OFFLINE, output)):
        return True
    lines = [line[:_LONGEST_LINE] for line in output.split("\n") if re.search(_UNREADABLE, line)]
    words = {word for line in lines[:_MOST_LINES] for word in re.findall(_WORD, line) if "\0" not in word}
    named = any(path in line for path in confinement.hidden for line in lines if " " in path)
    return named or any(confinement.access_to(word) == "none" for word in words)
