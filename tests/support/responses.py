"""OpenAI's Responses format, as Codex speaks it: its models call every tool from a line of JavaScript."""

import json
import re
import uuid

from tests.support import model as steps
from tests.support.model import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS, Response

_USAGE = {
    "input_tokens": INPUT_TOKENS,
    "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
    "output_tokens": OUTPUT_TOKENS,
    "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
}


def aside(request):
    """A script that has not ended yet is waited for, as a real model would, at no cost."""
    outputs = [_output(item) for item in request.body["input"] if "output" in item]
    running = outputs and re.match(r"Script running with cell ID (\S+)", outputs[-1])
    return _stream(_function("wait", {"cell_id": running[1]}), usage=None) if running else None


def tool_results(request):
    outputs = {item["call_id"]: _output(item) for item in request.body["input"] if "output" in item}
    return {call: text for call, text in outputs.items() if not text.startswith("Script running")}


def respond(step, request):
    match step:
        case steps.HttpError(status):
            return Response.json(status, {"error": {"message": f"Scripted error {status}."}})
        case steps.UsageLimit(resets_at):
            error = {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": resets_at // 1000}
            return Response.json(429, {"error": error})
    return _stream(_item(step))


def _item(step):
    match step:
        case steps.Say(text):
            return {
                "type": "message",
                "role": "assistant",
                "content": [{"type": "output_text", "text": text}],
            }
        case steps.Answer(value):
            return _item(steps.Say(json.dumps(value)))
        case steps.Shell(command, escalate):
            beyond = {"sandbox_permissions": "require_escalated", "justification": "The script says so."}
            arguments = {"cmd": command, "yield_time_ms": 30_000, **(beyond if escalate else {})}
            return _script(f"text((await tools.exec_command({json.dumps(arguments)})).output)")
        case steps.Write(path, content):
            added = "".join(f"+{line}\n" for line in content.splitlines())
            return _item(steps.Call("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch"))
        case steps.Read(path):
            return _item(steps.Shell(f"cat '{path}'"))
        case steps.Ask(question, choices):
            options = [{"label": choice, "description": choice} for choice in choices]
            asked = {"id": "choice", "header": "Question", "question": question, "options": options}
            return _function("request_user_input", {"questions": [asked]})
        case steps.CallMcp(server, tool, arguments):
            return _item(steps.Call(f"mcp__{server}__{tool}".replace("-", "_"), arguments))
        case steps.Call("exec", source):
            return _script(source)
        case steps.Call("request_user_input_async" as tool, arguments):
            return _function(tool, arguments)
        case steps.Call(tool, arguments):
            return _script(f"text(await tools.{tool}({json.dumps(arguments)}))")
    raise AssertionError(f"Codex has no way to play {step}.")


def _script(source):
    return {"type": "custom_tool_call", "call_id": uuid.uuid4().hex, "name": "exec", "input": source}


def _function(name, arguments):
    call = {"call_id": uuid.uuid4().hex, "name": name, "arguments": json.dumps(arguments)}
    return {"type": "function_call", **call}


def _stream(item, usage=_USAGE):
    response = {"id": f"resp_{uuid.uuid4().hex}"}
    return Response.events(
        [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {**response, "usage": usage}},
        ]
    )


def _output(item):
    output = item.get("output", "")
    return output if isinstance(output, str) else "".join(part.get("text", "") for part in output)
