"""handoff and its subcommands."""

import sys
from typing import Any, Literal

import click

from rotina.cli import display, handoff_display
from rotina.cli.common import count_option, ensure_scheduler, json_option, warn_if_nothing_runs
from rotina.handoff.documents import decode
from rotina.model.limits import MAX_HANDOFF_BYTES, read_text
from rotina.model.quantities import counted, parse_duration
from rotina.service import handoffs
from rotina.service.context import Context

exchange_option = click.option("--exchange", metavar="DIR", help="The shared folder. Default: the ledger itself.")
revision_option = click.option("--revision", type=click.IntRange(1), metavar="N", help="Default: the latest.")
id_argument = click.argument("request_id", metavar="ID")


@click.group()
def handoff() -> None:
    """Carry a request to another project, and its answer back, until that is used."""


@handoff.command()
@click.option("--exchange", metavar="DIR", required=True, help="The folder to lay out.")
@click.option("--from", "origin", metavar="NAME", help="Who will ask, for the page's forms.")
@click.option("--to", "recipient", metavar="NAME", help="Who will answer, for the page's instruction.")
@json_option
def init(exchange: str, origin: str | None, recipient: str | None, as_json: bool) -> None:
    """Lay out a shared folder, with a page for those who do not use Rotina."""
    laid_out = handoffs.init(Context.open(), exchange, origin=origin, recipient=recipient)
    if as_json:
        display.print_json(laid_out)
    else:
        display.say(f"{laid_out.exchange} {'is now' if laid_out.made else 'was already'} an exchange.")
        display.say(f"{laid_out.page} has blank forms, and an instruction for a person or a chat assistant.")


@handoff.command()
@click.option("--from", "origin", metavar="NAME", help="Who asks.")
@click.option("--to", "recipient", metavar="NAME", help="Who should answer.")
@click.option("--ask", metavar="TEXT", help="The contribution that is wanted.")
@click.option("--criterion", metavar="TEXT", help="The rule by which to work it out.")
@click.option("--input", "inputs", metavar="FILE", multiple=True, help="A file to copy in. Repeatable.")
@click.option("--edition", metavar="TEXT", help="Which version of the data the inputs are.")
@click.option("--period", metavar="TEXT", help="The time that the inputs cover.")
@click.option("--acceptance", metavar="TEXT", help="What makes the answer usable.")
@click.option("--effects", metavar="TEXT", help="All that the recipient may do. Default: read and answer.")
@click.option("--reserved", metavar="TEXT", help="What only you decide.")
@click.option("--demand", metavar="FILE", help="Your record of the need. It is named, not copied or changed.")
@click.option("--id", metavar="ID", help="Default: the next PED-NNN. An id that exists gets a new revision.")
@click.option("--changes", metavar="TEXT", help="What a revision changes. It keeps what is left out.")
@click.option("--invalidates", is_flag=True, help="The revision voids the earlier answer.")
@exchange_option
@json_option
def send(exchange: str | None, as_json: bool, **said: Any) -> None:
    """Send a request, or a revision of one."""
    context = Context.open()
    sent = handoffs.send(context, handoffs.Draft(**said), exchange)
    inputs = f", with {counted(len(sent.inputs), 'input')}" if sent.inputs else ""
    _tell(sent, as_json, f"Sent {sent.id} r{sent.revision} to {sent.recipient}{inputs}.")
    for note in sent.notes:
        display.warn(note)
    ensure_scheduler(context)


@handoff.command("list")
@click.option("--open", "only_open", is_flag=True, help="Leave out those that were used or refused.")
@count_option(100, "closed requests")
@exchange_option
@json_option
def list_handoffs(only_open: bool, most: int, exchange: str | None, as_json: bool) -> None:
    """Show each request with its condition."""
    context = Context.open()
    found = handoffs.listing(context, exchange, most_closed=0 if only_open else most)
    if as_json:
        display.print_json(found.handoffs)
    else:
        handoff_display.table(found.handoffs)
    if found.left_out and not only_open:
        display.warn(f"{counted(found.left_out, 'earlier closed request')} left out; -n shows more.")
    if exchange is None and (folders := handoffs.exchanges(context)):
        display.warn(f"This is the ledger's exchange. Tasks here also use: --exchange {', '.join(folders)}")
    warn_if_nothing_runs(context)


@handoff.command()
@id_argument
@revision_option
@exchange_option
@json_option
def show(request_id: str, revision: int | None, exchange: str | None, as_json: bool) -> None:
    """Show a request, its answer, its use and its trail."""
    _show(handoffs.show(Context.open(), request_id, exchange, revision=revision), as_json)


@handoff.command()
@id_argument
@click.option("--until", type=click.Choice(["answered", "used"]), default="answered", help="Default: answered.")
@click.option("--timeout", metavar="DURATION", help="Give up after this long. Default: never.")
@exchange_option
@json_option
def wait(
    request_id: str, until: Literal["answered", "used"], timeout: str | None, exchange: str | None, as_json: bool
) -> None:
    """Wait for a request's answer or use, and show it. Exits 1 if it does not get that far."""
    seconds = parse_duration(timeout) / 1000 if timeout else None
    context = Context.open()
    ensure_scheduler(context)
    found = handoffs.wait(context, request_id, exchange, until=until, seconds=seconds)
    _show(found, as_json)
    if found.condition not in (until, "used"):
        sys.exit(1)


@handoff.command()
@id_argument
@click.argument("file")
@exchange_option
@json_option
def answer(request_id: str, file: str, exchange: str | None, as_json: bool) -> None:
    """Publish a reply made elsewhere: text or JSON, as pasted. - reads standard input."""
    source = "Standard input" if file == "-" else file
    if file == "-":
        reply = decode(source, sys.stdin.buffer.read(MAX_HANDOFF_BYTES + 1))
    else:
        reply = read_text(file, MAX_HANDOFF_BYTES)
    context = Context.open()
    _tell(handoffs.answer(context, request_id, reply, exchange, source=source), as_json)
    ensure_scheduler(context)


@handoff.command()
@id_argument
@click.option("--note", metavar="TEXT", required=True, help="How it was used, or why it is refused.")
@click.option("--refuse", is_flag=True, help="The answer is not acceptable.")
@revision_option
@exchange_option
@json_option
def use(request_id: str, note: str, refuse: bool, revision: int | None, exchange: str | None, as_json: bool) -> None:
    """Record what became of an answer."""
    _tell(handoffs.use(Context.open(), request_id, note, exchange, refuse=refuse, revision=revision), as_json)


@handoff.command()
@id_argument
@exchange_option
@json_option
def release(request_id: str, exchange: str | None, as_json: bool) -> None:
    """Set earlier attempts aside, so that it is taken up again. See first what they did."""
    context = Context.open()
    found = handoffs.release(context, request_id, exchange)
    _tell(found, as_json, f"Released {found.id} r{found.revision}. The next poll takes it up.")
    ensure_scheduler(context)


@handoff.command()
@id_argument
@click.option("-o", "--output", metavar="FILE", help="Default: ID.zip")
@exchange_option
@json_option
def pack(request_id: str, output: str | None, exchange: str | None, as_json: bool) -> None:
    """Put a request, with its inputs and any answer, in one file to carry."""
    packed = handoffs.pack(Context.open(), request_id, exchange, file=output)
    if as_json:
        display.print_json(packed)
    else:
        display.say(packed.file)
        display.warn(f"Packed {counted(len(packed.files), 'file')}. `rotina handoff unpack` takes them in.")


@handoff.command()
@click.argument("file")
@exchange_option
@json_option
def unpack(file: str, exchange: str | None, as_json: bool) -> None:
    """Take in what a packed file has that is new."""
    context = Context.open()
    unpacked = handoffs.unpack(context, file, exchange)
    if as_json:
        display.print_json(unpacked)
    else:
        display.say(f"Took in {counted(len(unpacked.written), 'new file')}.")
        handoff_display.table(unpacked.handoffs)
    ensure_scheduler(context)


@handoff.command()
@exchange_option
@json_option
def probe(exchange: str | None, as_json: bool) -> None:
    """Try each operation on an exchange, and say what it really guarantees."""
    found = handoffs.probe(Context.open(), exchange)
    if as_json:
        display.print_json(found)
    else:
        rows = [(t.operation, display.state("ok" if t.works else "failed"), t.detail) for t in found.trials]
        display.table(["operation", "result", "seen"], rows)
        display.say("\n".join(["", *found.advice]))
    if not found.usable:
        sys.exit(1)


def _show(found: handoffs.Handoff, as_json: bool) -> None:
    if as_json:
        display.print_json(found)
    else:
        handoff_display.whole(found)


def _tell(found: handoffs.Handoff, as_json: bool, sentence: str | None = None) -> None:
    if as_json:
        display.print_json(found)
    else:
        display.say(sentence or f"{found.id} r{found.revision} is now {found.condition}.")
