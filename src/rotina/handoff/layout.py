"""Lays an exchange out, with a page for participants who do not use Rotina."""

import json
import os
from importlib.resources import files
from string import Template

from rotina.handoff.contract import ANSWER, QUEUE, Answer, Input, Poll, PollResult, Progress, Receipt, Request
from rotina.handoff.documents import to_data
from rotina.handoff.exchange import Exchange, held
from rotina.handoff.folder import FolderStore

PAGE = "LEIA-ME.md"
SHARED_INPUTS = "Insumos"


def lay_out(root: str, origin: str | None = None, recipient: str | None = None) -> list[str]:
    """Makes what is missing and names it. A page that is there stays as it is: people add to it."""
    os.makedirs(root, exist_ok=True)
    store = FolderStore(root)
    exchange = Exchange(store)
    folders = (exchange.queue, exchange.polls, SHARED_INPUTS)
    made = [name for name in folders if not os.path.isdir(os.path.join(root, name))]
    for name in made:
        store.make_folder(name)
    page = _page(store.root, origin or "ORIGEM", recipient or "DESTINATARIO")
    return [*made, PAGE] if exchange.create(PAGE, held(page.encode(errors="replace"))) else made


def _page(root: str, origin: str, recipient: str) -> str:
    request = Request(
        id="PED-001",
        revision=1,
        origin=origin,
        recipient=recipient,
        ask="",
        inputs=[Input(path="")],
        criterion="",
        effects="",
        answer_path=f"{QUEUE}/PED-001/r1/{ANSWER}",
    )
    forms = {
        "pedido": to_data(request),
        "recebimento": to_data(Receipt(request="", revision=1, progress=Progress.WORKING)),
        "retorno": to_data(Answer(request="", revision=1, result="")),
        "execucao": to_data(Poll(attempt="", consumer=recipient, at="", result=PollResult.EMPTY)),
    }
    blank = {name: json.dumps(form, ensure_ascii=False, indent=2) for name, form in forms.items()}
    template = Template(files(__package__).joinpath("page.md").read_text(encoding="utf-8"))
    return template.substitute(blank, root=root, origin=origin, recipient=recipient)
