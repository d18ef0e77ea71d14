"""The command line: parse, call the service, show."""

import gc


def main() -> None:
    # Imports make many objects and no garbage, so looking for it then, or at exit, only costs time.
    gc.disable()  # until the command is loaded
    from rotina.cli.app import rotina

    try:
        rotina(prog_name="rotina")
    finally:
        gc.freeze()
