"""A task's options, declared once. Flags, task files, the web form and the MCP schema derive from this."""

import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, get_args

from msgspec import Struct

from rotina.model.errors import InvalidError, did_you_mean
from rotina.model.limits import check_size
from rotina.model.permissions import ApprovalPolicy, Sandbox
from rotina.model.quantities import parse_budget, parse_duration

Workspace = Literal["local", "worktree"]
Publish = Literal["branch", "pr"]
Report = Literal["findings", "changes", "always", "problems"]

BASICS = "What and when"
TIME = "Time"
PLACE = "Where it runs"
ENVIRONMENT = "Environment"
PERMISSIONS = "Permissions"
SPENDING = "Spending"
REPORTS = "Reports"
TRIGGERS = "Conversations, gates and events"
HANDOFFS = "Handoffs"


class Option(Struct, frozen=True):
    """How one option is shown and checked."""

    group: str
    placeholder: str
    help: str
    check: Callable[[str], object] | None = None
    choices: tuple[str, ...] = ()
    shape: Literal["text", "flag", "count", "list"] = "text"


def _flag(group: str, text: str) -> Option:
    return Option(group, "", text, shape="flag")


def _choice(group: str, choices: Any, text: str) -> Option:
    return Option(group, "|".join(get_args(choices)), text, choices=get_args(choices))


def _list(group: str, placeholder: str, text: str, check: Callable[[str], object] | None = None) -> Option:
    return Option(group, placeholder, text, check, shape="list")


def _matching(pattern: str, form: str) -> Callable[[str], None]:
    def check(text: str) -> None:
        if not re.fullmatch(pattern, text, re.DOTALL):
            raise InvalidError(f"'{text.partition('=')[0]}' is not {form}.")

    return check


def _duration(text: str) -> None:
    if parse_duration(text) < 1000:
        raise InvalidError(f"'{text}' is under a second. Give 1s or more.")


def _duration_or_none(text: str) -> None:
    if text.lower() != "none":
        _duration(text)


_VARIABLE = r"[A-Za-z_][A-Za-z0-9_]*"
_variable = _matching(_VARIABLE, "the name of a variable")
_assignment = _matching(_VARIABLE + "=.*", "of the form NAME=VALUE")
_condition = _matching("[^=]+=.*", "of the form KEY=VALUE")
_web_address = _matching(r"https?://\S+", "an http or https address")
_apprise_address = _matching(r"\w+://.*", "an Apprise URL, such as ntfy://topic")
_word = _matching(r"[^\s-]\S*", "one word")
_event = _matching(
    r"(file|task|event):.+|start|request|return",
    "an event. Use file:GLOB, task:NAME, event:NAME, start, request or return",
)

Text = str | None
Texts = tuple[str, ...]


class Options(Struct, frozen=True, kw_only=True, omit_defaults=True, rename={"if_": "if"}):
    """What the user asked for. An option left unset stays unset, so that defaults can bend to a ceiling."""

    when: Annotated[
        Text, Option(BASICS, "SCHEDULE", "'weekdays at 9', 'every 10m', 'in 2 hours', cron or an RRULE.")
    ] = None
    prompt: Annotated[Text, Option(BASICS, "TEXT", "What to ask an agent.")] = None
    command: Annotated[Text, Option(BASICS, "CMD", "A shell command to run instead of a prompt.")] = None
    agent: Annotated[
        Text, Option(BASICS, "NAME", "claude, codex, opencode, gemini or one named in config.toml.", _word)
    ] = None
    model: Annotated[Text, Option(BASICS, "NAME", "The agent's model. Default: your own setting.", _word)] = None
    effort: Annotated[Text, Option(BASICS, "LEVEL", "The model's reasoning effort, such as low.", _word)] = None

    tz: Annotated[
        Text, Option(TIME, "ZONE", "Default: this computer's zone now. 'local' follows it as it travels.")
    ] = None
    grace: Annotated[
        Text, Option(TIME, "DURATION", "How late an occurrence may still start. Default: 1m.", _duration)
    ] = None
    catch_up: Annotated[bool, _flag(TIME, "After downtime, run the latest occurrence however late.")] = False
    limit: Annotated[int | None, Option(TIME, "N", "End after N occurrences.", shape="count")] = None
    until: Annotated[Text, Option(TIME, "WHEN", "End at this date or time, inclusive.")] = None
    forever: Annotated[bool, _flag(TIME, "Let a heartbeat or a frequent prompt go on without end.")] = False
    timeout: Annotated[
        Text,
        Option(TIME, "DURATION", "The longest a run may work, or 'none'. Default: 1h.", _duration_or_none),
    ] = None

    project: Annotated[Text, Option(PLACE, "DIR", "The folder to run in. Default: the current one.")] = None
    no_project: Annotated[bool, _flag(PLACE, "Give each run a new, empty folder.")] = False
    workspace: Annotated[
        Workspace | None,
        _choice(PLACE, Workspace, "Default: a worktree for a prompt that may write to a git project."),
    ] = None
    base: Annotated[
        Text, Option(PLACE, "REF", "Start the worktree from this ref, freshly fetched. Default: HEAD.", _word)
    ] = None
    setup: Annotated[Text, Option(PLACE, "CMD", "Prepares the folder, in the sandbox but with network.")] = None
    publish: Annotated[
        Publish | None,
        _choice(PLACE, Publish, "Commit and push the changes; 'pr' also opens a pull request."),
    ] = None
    parallel: Annotated[bool, _flag(PLACE, "Do not take turns with the project's other tasks.")] = False
    leave_children: Annotated[bool, _flag(PLACE, "Leave what the command started running.")] = False
    runs_on: Annotated[Text, Option(PLACE, "LABEL", "In a team, run on a worker with this label.", _word)] = None

    env: Annotated[Texts, _list(ENVIRONMENT, "NAME=VALUE", "Set a variable. Stored in clear.", _assignment)] = ()
    env_file: Annotated[
        Text, Option(ENVIRONMENT, "FILE", "Variables read at each start, never stored, masked in output.")
    ] = None
    pass_env: Annotated[Texts, _list(ENVIRONMENT, "NAME", "Pass on a variable of the scheduler's.", _variable)] = ()

    sandbox: Annotated[
        Sandbox | None,
        _choice(PERMISSIONS, Sandbox, "Default: workspace-write for a prompt, full access for a command."),
    ] = None
    network: Annotated[bool, _flag(PERMISSIONS, "Let a sandboxed run reach the network.")] = False
    writable: Annotated[Texts, _list(PERMISSIONS, "DIR", "One more folder that it may write.")] = ()
    approval: Annotated[
        ApprovalPolicy | None,
        _choice(PERMISSIONS, ApprovalPolicy, "Whether a request to go further waits for you. Default: it does."),
    ] = None
    approval_timeout: Annotated[
        Text, Option(PERMISSIONS, "DURATION", "When an unanswered request is denied. Default: 8h.", _duration)
    ] = None
    allow: Annotated[Texts, _list(PERMISSIONS, "RULE", "Allow requests for this command prefix or tool.")] = ()
    deny: Annotated[Texts, _list(PERMISSIONS, "RULE", "Deny requests for this command prefix or tool.")] = ()
    mcp: Annotated[Texts, _list(PERMISSIONS, "NAME", "Load this one of your MCP servers.")] = ()

    run_budget: Annotated[
        Text,
        Option(SPENDING, "AMOUNT", "The most one run may spend: '2 USD' or '200k tokens'.", parse_budget),
    ] = None
    day_budget: Annotated[Text, Option(SPENDING, "AMOUNT", "The most the task may spend in a day.", parse_budget)] = (
        None
    )
    pause_after: Annotated[
        int | None,
        Option(SPENDING, "N", "Pause after N failures running, for one reason. Prompts: 5.", shape="count"),
    ] = None

    check: Annotated[Text, Option(REPORTS, "CMD", "Must pass afterwards for the run to succeed.")] = None
    report: Annotated[Report | None, _choice(REPORTS, Report, "What reaches the inbox. Default: findings.")] = None
    notify: Annotated[
        Texts, _list(REPORTS, "URL", "Also send its inbox items to this Apprise URL.", _apprise_address)
    ] = ()
    ping: Annotated[
        Text, Option(REPORTS, "URL", "A healthchecks.io address to tell of each start and end.", _web_address)
    ] = None

    thread: Annotated[
        Text,
        Option(TRIGGERS, "ID|new|current", "Wake this conversation instead of starting one each run.", _word),
    ] = None
    if_: Annotated[Text, Option(TRIGGERS, "CMD", "Act only if CMD exits 0.")] = None
    if_changed: Annotated[
        Text, Option(TRIGGERS, "CMD", "Act only if CMD's output differs from the last good run's.")
    ] = None
    if_new: Annotated[Text, Option(TRIGGERS, "CMD", "Act only on lines of CMD that no good run has had.")] = None
    on: Annotated[
        Texts,
        _list(TRIGGERS, "EVENT", "Start on file:GLOB, task:NAME, event:NAME, start, request or return.", _event),
    ] = ()
    filter: Annotated[Texts, _list(TRIGGERS, "KEY=VALUE", "Only events whose data match.", _condition)] = ()

    consume: Annotated[Text, Option(HANDOFFS, "NAME", "Answer the requests sent to NAME.")] = None
    collect: Annotated[Text, Option(HANDOFFS, "NAME", "Use the answers to NAME's requests.")] = None
    exchange: Annotated[Text, Option(HANDOFFS, "DIR", "The shared folder. Default: the ledger itself.")] = None


OPTIONS: dict[str, Option] = {name: hint.__metadata__[0] for name, hint in Options.__annotations__.items()}

_TRUTH = {**dict.fromkeys(["true", "yes", "on", "1"], True), **dict.fromkeys(["false", "no", "off", "0"], False)}
_LARGEST_COUNT = 10**9


def spelled(field: str) -> str:
    """The option's name in flags and task files: `no-project`."""
    return field.rstrip("_").replace("_", "-")


def field_named(typed: str) -> str:
    field = typed.strip().lstrip("-").lower().replace("-", "_")
    field = "if_" if field == "if" else field
    if field not in OPTIONS:
        raise InvalidError(f"There is no option '{typed}'.{did_you_mean(typed, map(spelled, OPTIONS))}")
    return field


def read_values(given: Mapping[str, object]) -> dict[str, Any]:
    """Checked values by field, from any front end. Text is converted; None means "unset"."""
    values = {}
    for name, value in given.items():
        field = field_named(name)
        try:
            values[field] = getattr(Options(), field) if value is None else _convert(OPTIONS[field], value)
        except InvalidError as error:
            raise InvalidError(f"--{spelled(field)}: {error}") from None
    return values


def set_values(options: Options) -> dict[str, Any]:
    """The options that are set, under the names that `spelled` gives."""
    return {spelled(field): value for field in OPTIONS if (value := getattr(options, field))}


def _convert(option: Option, value: object) -> object:
    if option.shape == "list":
        return tuple(_text(option, each) for each in (value if isinstance(value, list | tuple) else [value]))
    if option.shape == "text":
        return _text(option, value)
    typed = str(value).strip().lower()
    if option.shape == "flag":
        if typed not in _TRUTH:
            raise InvalidError(f"'{value}' is neither true nor false.")
        return _TRUTH[typed]
    if not (typed.isdecimal() and len(typed) < 20 and 1 <= int(typed) <= _LARGEST_COUNT):
        raise InvalidError(f"'{value}' is not a whole number from 1 to {_LARGEST_COUNT:,}.")
    return int(typed)


def _text(option: Option, value: object) -> str:
    if not isinstance(value, str):
        raise InvalidError(f"expected text, not {type(value).__name__}.")
    try:
        check_size("the value", len(value.encode()))
    except UnicodeError:
        raise InvalidError("the value is not UTF-8 text.") from None
    if "\0" in value:
        raise InvalidError("the value holds a NUL character. Remove it.")
    # Space around a variable's value may be meant.
    text = value.lstrip() if option.check is _assignment else value.strip()
    if not text:
        raise InvalidError("the value is empty. Give one, or leave the option out.")
    if option.choices:
        text = text.lower().replace("_", "-")
        if text not in option.choices:
            raise InvalidError(f"'{value}' is not one of {', '.join(option.choices)}.")
    if option.check:
        option.check(text)
    return text
