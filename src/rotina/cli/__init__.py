"""The command line: parse, call the service, show."""

import gc
import sys

_LONG_LIVED = {"serve", "worker", "web", "mcp"}


def main() -> None:
    # Imports make many objects and no garbage, so looking for it then, or at exit, only costs time.
    if _LONG_LIVED.isdisjoint(sys.argv[1:2]):
        gc.set_threshold(50_000)
    from rotina.cli.app import rotina

    try:
        rotina(prog_name="rotina")
    finally:
        gc.freeze()
