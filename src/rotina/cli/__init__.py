"""The command line: parse, call the service, show."""


def main() -> None:
    from rotina.cli.app import rotina

    rotina(prog_name="rotina")
