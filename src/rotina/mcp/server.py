"""Serves the tools over standard input and output. Each call works in a thread, so none holds up another."""

import time
from collections.abc import Generator
from importlib.metadata import version
from typing import Any

import anyio
from anyio.to_thread import run_sync
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from rotina.mcp import handoffs, reports, tasks
from rotina.mcp.tools import Call, Reply, Session, Tool, Waiting
from rotina.model.errors import NotFoundError, RotinaError, did_you_mean
from rotina.model.records import to_json
from rotina.model.text import storable
from rotina.service import callers, conversations
from rotina.service.context import Context

_INSTRUCTIONS = """\
Rotina does things later or repeatedly, also after this conversation has been closed. When the person says "in ten \
minutes...", "tomorrow..." or "check again later", call `follow_up` and then `wait`. When they say "every...", "watch \
... and tell me when" or "whenever this file changes", call `schedule`. Never sleep or poll for these. Only the \
person can approve a task or answer a run's question: give them the command, and do not run it yourself."""

_TOOLS = {tool.name: tool for tool in (*tasks.TOOLS, *reports.TOOLS, *handoffs.TOOLS)}
_SECONDS_BETWEEN_SIGNS = 20  # a client may give up on a call that shows no sign of life


def serve(context: Context, longest_wait: float) -> None:
    session = Session(longest_wait, conversations.inbox_position(context))

    async def list_tools(request: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_described(tool) for tool in _TOOLS.values()])

    async def call_tool(
        request: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            reply = await run_sync(_begin, context, session, params)
            if isinstance(reply, Generator):
                reply = await _awaited(reply, request)
            return _result(to_json(reply).decode())
        except RotinaError as error:
            return _result(str(error), is_error=True)
        except OSError as error:
            return _result(f"{error.filename or 'The system refused'}: {error.strerror}.", is_error=True)

    server = Server(
        "rotina",
        version=version("rotina"),
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(run)


def _described(tool: Tool) -> types.Tool:
    # Nothing reaches outside this machine unless a person has approved it.
    hints = types.ToolAnnotations(
        read_only_hint=tool.effect == "reads", destructive_hint=tool.effect == "destroys", open_world_hint=False
    )
    return types.Tool(name=tool.name, description=tool.description, input_schema=tool.schema, annotations=hints)


def _begin(context: Context, session: Session, params: types.CallToolRequestParams) -> Reply | Waiting:
    if params.name not in _TOOLS:
        raise NotFoundError(f"There is no tool '{params.name}'.{did_you_mean(params.name, _TOOLS)}")
    thread = dict(params.meta or {}).get("threadId")
    caller = callers.for_agent(context, storable(thread) if isinstance(thread, str) else None)
    return _TOOLS[params.name](Call(caller, session), params.arguments or {})


async def _awaited(waiting: Waiting, request: ServerRequestContext[Any]) -> Reply:
    began = signed = time.monotonic()
    while (reply := await run_sync(_look, waiting)) is None:
        now = time.monotonic()
        if now - signed >= _SECONDS_BETWEEN_SIGNS:
            signed = now
            await request.session.report_progress(round(now - began))
        await anyio.sleep(min(0.02 + (now - began) / 20, 0.5))
    return reply


def _look(waiting: Waiting) -> Reply | None:
    try:
        return next(waiting)
    except StopIteration as end:
        reply: Reply = end.value
        return reply


def _result(text: str, *, is_error: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(type="text", text=storable(text))], is_error=is_error)
