"""A bare Agent Client Protocol agent, for the answers that opencode never gives.

Its one argument is a JSON object from a method to a list of steps. A step is `{"sh": LINE}`, or a message to
send; one with a `result` or an `error` answers the call. It keeps what it hears in ~/.bare/heard.
"""

import json
import os
import subprocess
import sys

_DEFAULTS = {
    "initialize": [{"result": {"protocolVersion": 1}}],
    "session/new": [{"result": {"sessionId": "s1"}}],
}
_UNKNOWN = [{"error": {"code": -32601, "message": "Method not found"}}]


def _hear():
    line = sys.stdin.readline()
    with open(os.path.expanduser("~/.bare/heard"), "a") as heard:
        heard.write(line)
    return json.loads(line) if line else None


def main():
    script = _DEFAULTS | json.loads(sys.argv[1])
    while call := _hear():
        for step in script.get(call["method"], _UNKNOWN):
            if "sh" in step:
                subprocess.run(step["sh"], shell=True, stdout=sys.stderr)
            elif "method" in step:
                print(json.dumps(step), flush=True)
                if "id" in step:
                    _hear()
            else:
                print(json.dumps({"id": call["id"], **step}), flush=True)


if __name__ == "__main__":
    main()
