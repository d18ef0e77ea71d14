"""How far a definition reaches beyond what an agent may set up without a person."""

from rotina.model.options import OPTIONS, spelled
from rotina.model.permissions import is_within
from rotina.service.context import Context
from rotina.service.defining import Draft

# A list of what is harmless, so that an option added later needs approval until someone has thought about it.
_HARMLESS = frozenset(
    """
    when prompt command agent model effort tz grace catch_up limit until forever timeout no_project workspace
    parallel approval approval_timeout deny run_budget day_budget pause_after check report thread if_ if_changed
    if_new on filter consume collect
    """.split()
)
_PATHS = ("project", "exchange", "writable")


def beyond_agents_reach(context: Context, draft: Draft) -> list[str]:
    """The options that go beyond workspace-write, without network, in the caller's folder."""
    options, own = draft.definition.options, context.resolve()
    beyond = ["full access"] if draft.permissions.sandbox == "danger-full-access" else []
    for field in OPTIONS:
        value = getattr(options, field)
        if not value or field in _HARMLESS or field == "sandbox":
            continue
        paths = value if isinstance(value, tuple) else (value,)
        if field not in _PATHS or not all(is_within(path, own) for path in paths):
            beyond.append(f"--{spelled(field)}")
    return beyond
