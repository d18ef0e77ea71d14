"""An exchange as a test sees it: files written by hand, and polls with a plain function for an action."""

import json

from rotina.handoff.collector import Collector
from rotina.handoff.consumer import Consumer
from rotina.handoff.exchange import Exchange, held
from rotina.handoff.folder import FolderStore
from rotina.handoff.poll import Worker
from rotina.handoff.queue import look
from rotina.handoff.release import release
from rotina.handoff.trail import describe
from rotina.model.instants import wall_clock

OUTCOMES = ("completed", "reused", "deferred", "impeded", "divergent", "failed", "indeterminate")
COUNT = "item,saldo,minimo\nbucha,9,12\nprego,30,20\n"
R1 = "Fila/PED-001/r1"


def request_data(request_id="PED-001", revision=1, **changes):
    data = {
        "id": request_id,
        "revisao": revision,
        "origem": "Compras",
        "destinatario": "Análise",
        "contribuicao": "Quanto falta de cada item?",
        "insumos": [{"local": "Insumos/contagem.csv", "edicao": "segunda contagem", "periodo": "março"}],
        "criterio": "mínimo menos saldo",
        "aceitacao": "uma linha por item",
        "efeitos_autorizados": "ler e responder",
        "decisao_reservada": "comprar",
        "retorno": f"Fila/{request_id}/r{revision}/retorno.json",
    }
    return {key: value for key, value in (data | changes).items() if value is not None}


def answer_data(request_id="PED-001", revision=1, **changes):
    data = {
        "pedido": request_id,
        "revisao": revision,
        "tentativa": "Ana-1",
        "situacao": "resultado_disponivel",
    }
    return data | {"resultado": "faltam 3 buchas"} | changes


def receipt_data(progress, request_id="PED-001", **changes):
    data = {"pedido": request_id, "revisao": 1, "tentativa": "Ana-1", "instante": "2020-01-06T09:00:00-03:00"}
    return data | {"situacao": progress, "motivo": None} | changes


def outcomes(poll):
    return {name: getattr(poll, name) for name in OUTCOMES if getattr(poll, name)}


class Desk:
    def __init__(self, store, scratch):
        self.store = store
        self.scratch = str(scratch)
        self.jobs = []

    @classmethod
    def in_folder(cls, root):
        (root / "Fila").mkdir(parents=True, exist_ok=True)
        return cls(FolderStore(str(root)), root.parent / "scratch")

    @property
    def exchange(self):
        return Exchange(self.store)

    def write(self, path, content):
        if not isinstance(content, str | bytes):
            content = json.dumps(content, ensure_ascii=False, indent=2)
        self.exchange.replace(path, held(content.encode() if isinstance(content, str) else content))

    def json(self, path):
        return json.loads(self.exchange.read(path))

    def snapshot(self, folder="Fila"):
        return {path: self.exchange.read(path) for path in self.exchange.files(folder)}

    def ask(self, request_id="PED-001", revision=1, **changes):
        self.write("Insumos/contagem.csv", COUNT)
        self.write(f"Fila/{request_id}/r{revision}/pedido.json", request_data(request_id, revision, **changes))

    def poller(self, kind, action, name, *, host="here", fate="alive", harmless=False, **more):
        def counted(job):
            self.jobs.append(job)
            return action(job) if callable(action) else action

        judge = fate if callable(fate) else lambda attempt: fate
        worker = Worker(name=name, host=host, scratch=self.scratch, fate=judge, harmless=lambda: harmless, **more)
        return kind(self.exchange, worker, counted)

    def consume(self, action="faltam 3", name="Análise", **worker):
        return self.poller(Consumer, action, name, **worker).poll()

    def collect(self, action="plano feito", name="Compras", **worker):
        return self.poller(Collector, action, name, **worker).poll()

    def release(self, request_id="PED-001"):
        release(self.exchange, look(self.exchange, request_id), "Ana", wall_clock())

    def show(self, request_id="PED-001", revision=None):
        return describe(self.exchange, request_id, revision)
