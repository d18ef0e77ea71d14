"""The scripted model's steps in the streaming format of Anthropic's Messages API."""

import json
import uuid

from tests.support.model import (
    CACHED_TOKENS,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    Answer,
    Ask,
    Call,
    CallMcp,
    HttpError,
    Read,
    Response,
    Say,
    Shell,
    UsageLimit,
    Write,
)

_ERRORS = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}


def aside(request):
    return None if request.body.get("tools") else respond(Say("A title"), request)


def tool_results(request):
    blocks = [
        block
        for message in request.body["messages"]
        if isinstance(message["content"], list)
        for block in message["content"]
    ]
    return {block["tool_use_id"]: _text(block) for block in blocks if block["type"] == "tool_result"}


def respond(step, request):
    match step:
        case HttpError(status):
            return _error(status)
        case UsageLimit(resets_at):
            limit = {"status": "rejected", "reset": resets_at // 1000, "representative-claim": "five_hour"}
            return _error(429, {f"anthropic-ratelimit-unified-{key}": value for key, value in limit.items()})
    offered = {tool["name"] for tool in request.body.get("tools", ())}
    return _message(_block(step, offered), request)


def _text(result):
    content = result.get("content", "")
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def _block(step, offered):
    # Claude Code's tools begin with a capital; opencode's do not, and name their arguments otherwise.
    is_opencode = "read" in offered
    match step:
        case Say(text):
            return {"type": "text", "text": text}
        case Answer(value) if "StructuredOutput" in offered:
            return _use("StructuredOutput", value)
        case Answer(value):
            return {"type": "text", "text": json.dumps(value)}
        case Shell(command) if is_opencode:
            return _use("bash", {"command": command, "description": "A scripted command"})
        case Shell(command, escalate):
            leaving = {"dangerouslyDisableSandbox": True} if escalate else {}
            return _use("Bash", {"command": command, "description": "A scripted command", **leaving})
        case Write(path, content) if is_opencode:
            return _use("write", {"filePath": str(path), "content": content})
        case Write(path, content):
            return _use("Write", {"file_path": str(path), "content": content})
        case Read(path) if is_opencode:
            return _use("read", {"filePath": str(path)})
        case Read(path):
            return _use("Read", {"file_path": str(path)})
        case Ask(question, choices):
            options = [{"label": choice, "description": choice} for choice in choices]
            asked = {"question": question, "header": "Question", "options": options, "multiSelect": False}
            return _use("question" if is_opencode else "AskUserQuestion", {"questions": [asked]})
        case CallMcp(server, tool, arguments):
            return _use(f"{server}_{tool}" if is_opencode else f"mcp__{server}__{tool}", arguments)
        case Call(tool, arguments):
            return _use(tool, arguments)
    raise TypeError(f"{step!r} is not a step.")


def _use(tool, arguments):
    return {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": tool, "input": arguments}


def _message(block, request):
    usage = {"input_tokens": INPUT_TOKENS - CACHED_TOKENS, "cache_read_input_tokens": CACHED_TOKENS}
    message = {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
    }
    if block["type"] == "text":
        ending = {"stop_reason": "end_turn"}
        empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
    else:
        ending = {"stop_reason": "tool_use"}
        empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    if not request.body.get("stream"):
        whole = {"content": [block], "usage": {**usage, "output_tokens": OUTPUT_TOKENS}}
        return Response.json(200, message | ending | whole)
    return Response.events(
        [
            {
                "type": "message_start",
                "message": message | {"content": [], "usage": usage | {"output_tokens": 1}},
            },
            {"type": "content_block_start", "index": 0, "content_block": block | empty},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": ending, "usage": {"output_tokens": OUTPUT_TOKENS}},
            {"type": "message_stop"},
        ]
    )


def _error(status, headers=None):
    error = {"type": _ERRORS.get(status, "api_error"), "message": f"Scripted HTTP {status}"}
    return Response.json(status, {"type": "error", "error": error}, headers)
