"""Opens or updates the one pull request of a branch, through `gh`.

Only `gh api` is used: `gh pr` would run git itself, outside Rotina's precautions.
"""

import re
from typing import TypeVar
from urllib.parse import urlencode

import msgspec
from msgspec import Struct

from rotina.model.errors import RunError
from rotina.worktrees.git import complaint
from rotina.worktrees.publish import Push
from rotina.worktrees.repository import Repository

_ADDRESS = r"(?:(\w+)://)?(?:[^@/]+@)?(\w[\w.-]*)(?::\d+/|[:/])([\w.-]+)/([\w.-]+?)(?:\.git)?/?"
_LONGEST_TITLE = 256
_LONGEST_BODY = 60_000

T = TypeVar("T")


class _Pull(Struct):
    number: int
    html_url: str


class _Project(Struct):
    default_branch: str


def open_or_update(repository: Repository, pushed: Push, into: str | None, title: str, body: str) -> str:
    """Returns the pull request's address. It goes `into` the default branch unless told."""
    host, owner, name = _locate(repository, pushed.remote)

    def api(method: str, path: str, answer: type[T], **fields: str) -> T:
        argv = ["gh", "api", "--hostname", host, "--method", method, f"repos/{owner}/{name}{path}"]
        result = repository.supervisor.run(
            [*argv, "--input", "-"] if fields else argv,
            "/",
            repository.environment | {"GH_NO_UPDATE_NOTIFIER": "1", "GH_PROMPT_DISABLED": "1"},
            given=msgspec.json.encode(fields),
        )
        try:
            if not result.status:
                return msgspec.json.decode(result.output, type=answer)
            cause = complaint(result)
        except msgspec.DecodeError as error:
            cause = f"{host} gave an unexpected answer ({error})."
        raise RunError(
            "publish",
            f"{pushed.branch} was pushed, but gh could not open its pull request: {cause} "
            f"Check `gh auth status --hostname {host}`.",
        )

    text = {"title": title[:_LONGEST_TITLE], "body": body[:_LONGEST_BODY]}
    query = urlencode({"state": "open", "head": f"{owner}:{pushed.branch}"})
    if existing := api("GET", f"/pulls?{query}", list[_Pull]):
        return api("PATCH", f"/pulls/{existing[0].number}", _Pull, **text).html_url
    if into in (None, pushed.branch):
        into = api("GET", "", _Project).default_branch
    return api("POST", "/pulls", _Pull, head=pushed.branch, base=into, **text).html_url


def _locate(repository: Repository, remote: str) -> tuple[str, str, str]:
    """Host, owner and name, from the remote's address as git rewrites it or else as it is written."""
    for address in (repository("remote", "get-url", "--", remote), repository.config[f"remote.{remote}.url"]):
        if ":" in address and (match := re.fullmatch(_ADDRESS, address)):
            scheme, host, owner, name = match.groups()
            return _behind_alias(repository, host) if scheme in (None, "ssh") else host, owner, name
    raise RunError(
        "publish",
        f"The remote '{remote}' is not on GitHub, so it takes no pull request. Use `--publish branch`.",
    )


def _behind_alias(repository: Repository, host: str) -> str:
    settings = repository.supervisor.run(["ssh", "-G", host], "/", repository.environment).output
    match = re.search(r"(?m)^hostname (?:ssh\.)?(\S+)", settings)
    return match[1] if match else host
