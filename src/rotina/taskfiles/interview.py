"""The questions of `rotina new`, and what follows from the answers: a task's options, or why not to schedule it."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from msgspec import Struct

from rotina.model.definition import Definition
from rotina.model.errors import InvalidError, RefusedError

Check = Callable[[str], object]


class Person(Protocol):
    def tell(self, text: str) -> None: ...

    def confirm(self, question: str, *, default: bool) -> bool: ...

    def answer(self, question: str, *, default: str | None = None, check: Check | None = None) -> str:
        """Asks again while `check` raises. With a default of "", the answer may be empty."""


class Site(Struct, frozen=True):
    """What the questions need to know of this Rotina."""

    has_workers: bool
    agents: Sequence[str]
    define: Callable[[dict[str, Any]], Definition]  # raises if the options make no task


_NEEDS_JUDGEMENT = (
    "Work that needs your judgement as it goes does not suit a schedule: each run would guess, or wait for you. "
    "Do it with your agent, and schedule only the part that gathers the facts."
)
_REAL_TIME = (
    "Real-time monitoring does not suit a schedule: nothing is looking between two runs. Use a monitoring tool, "
    "and let its alert start a task with `rotina emit NAME` and --on event:NAME."
)
_UNTRIED = (
    "An untried prompt does not suit a schedule: it would repeat its mistakes unseen, at your cost. Add it with no "
    "--when, try it with `rotina run NAME` until two runs in a row are good, then `rotina edit NAME --when …`."
)
_OUTLIVES = (
    "Rotina runs nothing while this machine is off or asleep. Add the task on a machine that stays on, or share a "
    "ledger with one (ROTINA_DATABASE_URL and `rotina worker`). If late is good enough, --catch-up runs it on waking."
)


def interview(person: Person, site: Site) -> dict[str, Any]:
    """Options by field. What would rule a schedule out is asked first, and each answer is checked at once."""
    scope = person.answer("Scope: what should it do?")
    if person.confirm("Does it need your judgement as it goes?", default=False):
        raise RefusedError(_NEEDS_JUDGEMENT)
    if person.confirm("Must it notice things within seconds?", default=False):
        raise RefusedError(_REAL_TIME)
    is_command = person.confirm("Can a shell command do it, with no agent?", default=False)
    if not is_command and not person.confirm("Is the prompt stable: has it worked by hand?", default=False):
        raise RefusedError(_UNTRIED)
    outlives = person.confirm("Must it run while this machine is off?", default=False)
    if outlives and not site.has_workers:
        raise RefusedError(_OUTLIVES)
    asking = _Asking(person, site)
    if is_command:
        asking.about_command()
    else:
        asking.about_prompt(scope)
    asking.about_place(on_a_worker=outlives)
    asking.about_time()
    return asking.options


class _Asking:
    def __init__(self, person: Person, site: Site) -> None:
        self._person, self._site = person, site
        self.options: dict[str, Any] = {}

    def about_command(self) -> None:
        self._ask("Command (what it prints is reported):", lambda text: {"command": text})
        self._ask("Success: a command that must pass afterwards, if any:", lambda text: {"check": text or None}, "")

    def about_prompt(self, scope: str) -> None:
        ask = self._person.answer
        parts = {
            "Input": ask("Input: what should it read?"),
            "Output": ask("Output: what should its report say?"),
            "Success": ask("Success: how can it tell that the work is done well?"),
            "Stop": ask("Stop: when should it stop and report, instead of going on?"),
        }
        prompt = "\n".join([scope, "", *(f"{label}: {text}" for label, text in parts.items())])
        agents = self._site.agents
        if len(agents) == 1:
            self.options.update(prompt=prompt, agent=agents[0])
        else:
            question = f"Which agent ({', '.join(agents) or 'none is on your PATH'})?"
            self._ask(question, lambda text: {"prompt": prompt, "agent": text})

    def about_place(self, *, on_a_worker: bool) -> None:
        confirm, is_prompt = self._person.confirm, "prompt" in self.options
        if on_a_worker:
            self._ask("The label of a worker that stays on:", lambda text: {"runs_on": text, "no_project": True})
        if is_prompt and confirm("Does it need the conversation: what was said before each run?", default=False):
            self._ask("The conversation's id, or new:", lambda text: {"thread": text}, "new")
        if self.options.get("thread", "new").lower() == "new":
            if confirm("Does it belong to a project?", default=True):
                default = None if on_a_worker else "."
                self._ask("The project's folder:", lambda text: {"project": text, "no_project": None}, default)
            else:
                self.options["no_project"] = True
        if is_prompt:
            self.options["sandbox"] = None if confirm("May it change files?", default=False) else "read-only"
            self.options["network"] = confirm("Does it need the network?", default=False)

    def about_time(self) -> None:
        question = "When should it run? (weekdays at 9, every 10m, tomorrow at 9)"
        self._ask(question, lambda text: {"when": text, "forever": True})
        is_once = self._site.define(self.options).is_once
        del self.options["forever"]
        if not is_once:
            self._about_end()
        self.options["catch_up"] = self._person.confirm("If its time was missed, should it run late?", default=True)

    def _about_end(self) -> None:
        try:
            self._site.define(self.options)
            must_choose = False
        except InvalidError:
            must_choose = True  # it would spend without end, so "never" has to be typed

        def ending(text: str) -> dict[str, Any]:
            if text.lower() == "never":
                return {"forever": must_choose}
            return {"limit" if text.isdecimal() else "until": text}

        self._ask("Stop: after how many runs, on what date, or never?", ending, None if must_choose else "never")

    def _ask(self, question: str, options_from: Callable[[str], dict[str, Any]], default: str | None = None) -> None:
        def check(text: str) -> None:
            self._site.define({**self.options, **options_from(text)})

        self.options.update(options_from(self._person.answer(question, default=default, check=check)))
