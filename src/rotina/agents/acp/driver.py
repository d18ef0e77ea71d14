"""One turn with an Agent Client Protocol agent. Subclasses add what is known of a particular one."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from typing import TypeVar

import msgspec

from rotina.agents.acp import wire
from rotina.agents.acp.client import Client
from rotina.agents.acp.launch import Launch, extended, home_of, own_folder
from rotina.agents.contract import Attendant, Conversation, Reply, Turn
from rotina.agents.jsonrpc import Peer, RemoteError
from rotina.agents.transport import JsonLines, Message
from rotina.model.errors import RefusedError, RunError
from rotina.model.permissions import Confinement, Permissions
from rotina.processes.supervisor import Supervisor
from rotina.sandbox import wrap

T = TypeVar("T")

_NEEDS_LOGIN, _NOT_FOUND = -32000, -32002
# Most agents pass a provider's error on as text alone.
_LOGIN = r"\b401\b|unauthori[sz]ed|authenticat|(invalid|incorrect|missing)\W+(x-)?api.key|api.key (is )?(not|in)"
_USAGE_LIMIT = r"\b429\b|(usage|rate).limit|quota|too many requests|credit balance"
_GONE = r"not found|no (such|previous) session|(invalid|unknown) session"


class AcpDriver:
    """`state` names the agent's own folders, which stay writable inside the sandbox."""

    reports_cost = False
    takes_mcp = False
    asks_about_everything = False  # if so, a request says nothing of the person's wishes

    def __init__(self, name: str, command: list[str], state: list[str]) -> None:
        self.name = name
        self.program = command[0]
        self._command = command
        self._state = state

    def check(self, permissions: Permissions) -> None:
        self._check(permissions.sandbox, permissions.network, permissions.mcp)

    def run(self, turn: Turn, supervisor: Supervisor, attendant: Attendant) -> Reply:
        try:
            self._check(turn.confinement.sandbox, turn.confinement.network, turn.mcp)
        except RefusedError as error:
            raise RunError("setup", str(error)) from None
        with (
            self._launching(turn, supervisor, attendant) as launch,
            self._connected(launch, supervisor) as (peer, offers, enforced_by),
        ):
            thread, cost_before = self._open(peer, offers, turn)
            launch.began(thread)
            attendant.began(thread, enforced_by)
            client = Client(peer, launch, attendant, thread, asks_about_everything=self.asks_about_everything)
            client.cost_before = cost_before
            return self._prompt(peer, client, thread, launch.preface + _with_schema(turn))

    def find_conversation(
        self, thread: str, environment: Mapping[str, str], supervisor: Supervisor
    ) -> Conversation | None:
        import tempfile

        with tempfile.TemporaryDirectory(prefix="rotina-") as made:
            empty = os.path.realpath(made)
            confinement = Confinement(sandbox="read-only", network=True, folder=empty, temporary=empty)
            with self._connected(self._plain_launch(confinement, environment), supervisor) as (
                peer,
                offers,
                _,
            ):
                if offers.session_capabilities.get("list") is None:
                    raise RunError("setup", f"{self.name} cannot list its conversations. Use --thread new instead.")
                asked: Message = {}
                while True:
                    page = self._call(peer, "session/list", asked, wire.Page)
                    if found := next((each for each in page.sessions if each.session_id == thread), None):
                        return Conversation(thread, found.cwd)
                    if not page.next_cursor:
                        return None
                    asked = {"cursor": page.next_cursor}

    def login_problem(self, environment: Mapping[str, str], supervisor: Supervisor) -> str | None:
        """The protocol tells only by starting a conversation, which would be left behind."""
        return None

    def resume_command(self, thread: str) -> list[str]:
        raise RefusedError(
            f"Rotina does not know {self.name}'s terminal program. Open conversation {thread} there "
            "yourself, or continue it with `rotina reply RUN TEXT`."
        )

    def _check(self, sandbox: str, network: bool, mcp: tuple[str, ...]) -> None:
        if sandbox != "danger-full-access" and not network:
            raise RefusedError(
                f"{self.name} cannot be held to --sandbox {sandbox} without network: the whole agent runs "
                "inside the sandbox and must reach its model. Add --network, or use claude or codex."
            )
        if mcp and not self.takes_mcp:
            raise RefusedError(f"Rotina cannot choose which MCP servers {self.name} loads. Leave out --mcp.")

    @contextlib.contextmanager
    def _launching(self, turn: Turn, supervisor: Supervisor, attendant: Attendant) -> Iterator[Launch]:
        yield self._plain_launch(turn.confinement, turn.environment)

    def _plain_launch(self, confinement: Confinement, environment: Mapping[str, str]) -> Launch:
        state = [os.path.join(home_of(environment), path.removeprefix("~/")) for path in self._state]
        real = [os.path.realpath(path) if os.path.exists(path) else own_folder(path) for path in state]
        confinement = extended(confinement, writable=real)
        return Launch(argv=self._command, environment=dict(environment), confinement=confinement)

    @contextlib.contextmanager
    def _connected(self, launch: Launch, supervisor: Supervisor) -> Iterator[tuple[Peer, wire.Capabilities, str]]:
        wrapped = wrap(launch.argv, launch.confinement, launch.environment)
        with supervisor.start(wrapped.argv, launch.confinement.folder, wrapped.environment) as process:
            peer = Peer(JsonLines(process, self.name), self.name)
            # No file or terminal capability is offered: Rotina would act for the agent outside the sandbox.
            hello = {"protocolVersion": wire.VERSION, "clientCapabilities": {}}
            greeting = self._call(peer, "initialize", hello, wire.Greeting)
            if greeting.protocol_version != wire.VERSION:
                raise RunError(
                    "setup",
                    f"{self.name} speaks version {greeting.protocol_version} of the Agent Client Protocol, "
                    f"and Rotina version {wire.VERSION}. Try updating both.",
                )
            yield peer, greeting.agent_capabilities, wrapped.enforced_by

    def _open(self, peer: Peer, offers: wire.Capabilities, turn: Turn) -> tuple[str, float | None]:
        """The conversation's id, and what it has cost so far if that is known."""
        costs: list[float | None] = [None if turn.thread else 0.0]

        def hear_cost(method: str, params: Message) -> None:  # the rest of a replayed history is dropped
            if method == "session/update":
                cost = peer.read(peer.read(params, wire.Notification).update, wire.Spending).cost
                costs.extend([cost.amount] if cost else [])

        peer.handler = hear_cost
        place: Message = {"cwd": turn.confinement.folder, "mcpServers": []}
        if turn.thread:
            session = self._load(peer, offers, place | {"sessionId": turn.thread})
        else:
            session = self._call(peer, "session/new", place, wire.Session)
        thread = turn.thread or session.session_id
        self._choose(peer, thread, session, turn)
        return thread, costs[-1]

    def _load(self, peer: Peer, offers: wire.Capabilities, place: Message) -> wire.Session:
        if not offers.load_session:
            raise RunError("setup", f"{self.name} cannot continue a conversation. Leave out --thread.")
        try:
            return peer.read(peer.call("session/load", place, object) or {}, wire.Session)
        except RemoteError as error:
            if error.fault.code == _NOT_FOUND or re.search(_GONE, _said(error), re.IGNORECASE):
                raise self._gone(place["sessionId"]) from None
            raise self._failure(error) from None

    def _choose(self, peer: Peer, thread: str, session: wire.Session, turn: Turn) -> None:
        settings = session.config_options
        for option, category, value in (
            ("model", "model", turn.model),
            ("effort", "thought_level", turn.effort),
        ):
            if value is None:
                continue
            setting = next((each.id for each in settings or () if each.category == category), None)
            try:
                if setting:  # the answer lists the settings anew, since each model has its own efforts
                    change = {"sessionId": thread, "configId": setting, "value": value}
                    settings = peer.call("session/set_config_option", change, wire.Session).config_options
                elif option == "model":
                    peer.call("session/set_model", {"sessionId": thread, "modelId": value}, object)
                else:
                    raise RunError("setup", f"{self.name} has no effort for this model. Leave out --effort.")
            except RemoteError as error:
                raise RunError(
                    "setup", f"{self.name} refused --{option} {value}: {_said(error)}. Choose another."
                ) from None

    def _prompt(self, peer: Peer, client: Client, thread: str, text: str) -> Reply:
        peer.handler = client.handle
        try:
            prompt = {"sessionId": thread, "prompt": [{"type": "text", "text": text}]}
            ending = self._call(peer, "session/prompt", prompt, wire.Ending)
            client.count(ending.usage)
        finally:
            client.settle()
        reply = client.reply()
        if client.last_denial and not reply.text:  # some agents end there as if all were well
            raise RunError("agent", f"{self.name} ended its turn when this was denied: {client.last_denial}")
        if ending.stop_reason != "end_turn":
            raise RunError("agent", f"{self.name} did not finish its turn ({ending.stop_reason}).")
        return reply

    def _call(self, peer: Peer, method: str, params: Message, result: type[T]) -> T:
        try:
            return peer.call(method, params, result)
        except RemoteError as error:
            raise self._failure(error) from None

    def _failure(self, error: RemoteError) -> RunError:
        said = _said(error)
        coded = f"{error.fault.code} {said}"  # some give the HTTP status as the code
        if error.fault.code == _NEEDS_LOGIN or re.search(_LOGIN, coded, re.IGNORECASE):
            return RunError("login", f"{self.name} is not logged in ({said}). Log in with its own program.")
        if re.search(_USAGE_LIMIT, coded, re.IGNORECASE):
            return RunError("usage-limit", f"{self.name} has reached a usage limit: {said}")
        return RunError("agent", f"{self.name} failed: {said}")

    def _gone(self, thread: str) -> RunError:
        return RunError("thread-gone", f"{self.name} no longer has conversation {thread}.")


def _said(error: RemoteError) -> str:
    data = error.fault.data
    details = data.get("details") if isinstance(data, dict) else data
    return f"{error.fault.message}: {details}" if details else error.fault.message


def _with_schema(turn: Turn) -> str:
    """The protocol carries no structured answer, so it is asked for in words."""
    schema = msgspec.json.encode(turn.schema).decode()
    return (
        f"{turn.prompt}\n\nWhen you are done, make your last message one JSON object, and nothing else, "
        f"that follows this JSON Schema:\n{schema}"
    )
