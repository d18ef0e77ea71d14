"""The files of an exchange. Their Portuguese names are a public format; the code calls them in English."""

import unicodedata
from enum import Enum
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

QUEUE = "Fila"
POLLS = "Execucoes"
REQUEST = "pedido.json"
RECEIPT = "recebimento.json"
ANSWER = "retorno.json"
USE = "uso.md"
INPUTS = "insumos"
PARTS = "partes"
ATTEMPTS = "tentativas"
USE_ATTEMPTS = "usos"
RESULT_FILE = "arquivo"

MAX_TRIES = 3

Outcome = Literal["completed", "reused", "deferred", "impeded", "divergent", "failed", "indeterminate"]
TROUBLE: tuple[Outcome, ...] = ("impeded", "divergent", "failed", "indeterminate")

# People write a sentence, a list of them or a small table where the format asks for words.
Prose = str | list[Any] | dict[str, Any]
Revision = Annotated[int, Meta(ge=1, le=999_999, description="The N of the folder rN.")]
RequestId = Annotated[str, Meta(description="The name of the request's folder in Fila.")]
AttemptId = Annotated[str, Meta(description="Names the poll, or the person's sitting, that did the work.")]
RunId = Annotated[int, Meta(ge=1, le=2**53, description="The run on that machine.")]
Instant = Annotated[str, Meta(description="ISO 8601, with an offset.")]


def _says(text: str) -> Meta:
    return Meta(description=text)


class Progress(Enum):
    """How far an attempt has got."""

    WORKING = "em_andamento"
    DONE = "concluido"
    IMPEDED = "impedido"
    FAILED = "falhou"
    INDETERMINATE = "indeterminado"


class Standing(Enum):
    """Whether an answer holds a result."""

    AVAILABLE = "resultado_disponivel"
    OUT_OF_SCOPE = "fora_do_escopo"


class PollResult(Enum):
    """What a poll came to."""

    EMPTY = "vazio"
    PROCESSED = "processado"
    ERROR = "erro"


class Document(Struct, kw_only=True):
    # Keys that the format does not define, which are written back beside the others.
    unknown: dict[str, Any] = {}


class Input(Document, kw_only=True):
    """A file that the recipient works from."""

    path: Annotated[str, _says("Relative to the exchange's root, and inside it.")] = field(name="local")
    edition: Annotated[Prose, _says("Which version of the data this is.")] = field(name="edicao", default="")
    period: Annotated[Prose, _says("The time that the data covers.")] = field(name="periodo", default="")
    sha256: Annotated[str | None, _says("If given, a file that differs impedes the request.")] = None


class Request(Document, kw_only=True):
    """One revision of what the origin asks. It is never edited once it has been worked on."""

    id: RequestId
    revision: Revision = field(name="revisao")
    origin: Annotated[str, _says("Who asks.")] = field(name="origem")
    recipient: Annotated[str, _says("Who should answer.")] = field(name="destinatario")
    ask: Annotated[Prose, _says("The contribution that is wanted.")] = field(name="contribuicao")
    inputs: list[Input] = field(name="insumos", default_factory=list)
    criterion: Annotated[Prose, _says("The rule by which to work it out.")] = field(name="criterio")
    acceptance: Annotated[Prose, _says("What makes the answer usable.")] = field(name="aceitacao", default="")
    effects: Annotated[Prose, _says("All that the recipient may do.")] = field(name="efeitos_autorizados")
    reserved: Annotated[Prose, _says("What only the origin decides.")] = field(name="decisao_reservada", default="")
    answer_path: Annotated[str, _says("This revision's retorno.json.")] = field(name="retorno", default="")
    changes: Annotated[Prose | None, _says("What changed. Required from r2.")] = field(name="mudancas", default=None)
    invalidates: Annotated[bool | None, _says("Whether the earlier answer is void. Required from r2.")] = field(
        name="invalida_anterior", default=None
    )
    demand: Annotated[str | None, _says("The origin's own record of the need that this serves.")] = field(
        name="demanda", default=None
    )
    at: Instant | None = field(name="instante", default=None)
    host: Annotated[str | None, _says("The machine whose run sent it, if one did.")] = field(
        name="maquina", default=None
    )
    run: RunId | None = field(name="execucao", default=None)


class Receipt(Document, kw_only=True):
    """One attempt at a revision: tentativas/N.json, of which recebimento.json mirrors the newest."""

    request: RequestId = field(name="pedido")
    revision: Revision = field(name="revisao")
    attempt: AttemptId = field(name="tentativa", default="")
    at: Instant = field(name="instante", default="")
    progress: Progress = field(name="situacao")
    reason: Annotated[Prose, _says("What is wrong, if anything.")] | None = field(name="motivo", default=None)
    by: Annotated[str | None, _says("Who made the attempt.")] = field(name="autor", default=None)
    host: Annotated[str | None, _says("The only machine that may call the attempt dead.")] = field(
        name="maquina", default=None
    )
    run: RunId | None = field(name="execucao", default=None)
    contained: Annotated[bool | None, _says("Its sandbox allowed no effect.")] = field(name="sem_efeitos", default=None)
    request_digest: Annotated[str | None, _says("Of the request's content, to notice an edit.")] = field(
        name="resumo_do_pedido", default=None
    )
    inputs_digest: Annotated[str | None, _says("Of the inputs, to notice that they were mended.")] = field(
        name="resumo_dos_insumos", default=None
    )
    spared: Annotated[bool | None, _says("The failure does not count as one of the three tries.")] = field(
        name="nao_conta", default=None
    )
    released: Annotated[bool | None, _says("A person set the earlier attempts aside.")] = field(
        name="liberacao", default=None
    )


class Answer(Document, kw_only=True):
    """The answer to one revision. It is written once."""

    request: RequestId = field(name="pedido")
    revision: Revision = field(name="revisao")
    attempt: AttemptId = field(name="tentativa", default="")
    standing: Standing = field(name="situacao", default=Standing.AVAILABLE)
    result: Annotated[Any, _says('Text, data, or {"arquivo": NAME} for a file beside this one.')] = field(
        name="resultado", default=None
    )
    sources: Annotated[Prose, _says("The inputs that were handed over.")] = field(
        name="fontes_recebidas", default_factory=list
    )
    coverage: Annotated[Prose, _says("What was examined, and what was not.")] = field(name="cobertura", default="")
    checks: Annotated[Prose, _says("How the result was checked.")] = field(name="conferencia", default="")
    effects: Annotated[Prose, _says("What was done besides answering.")] = field(name="efeitos", default="")
    limits: Annotated[Prose, _says("What the result cannot tell.")] = field(name="limites", default="")
    next_step: Annotated[Prose, _says("What the origin might do next, or whom to ask.")] = field(
        name="proximo_movimento", default=""
    )
    at: Instant | None = field(name="instante", default=None)

    @property
    def file(self) -> str | None:
        """The name of the file that holds the result, if one does."""
        if isinstance(self.result, dict) and self.result.keys() <= {RESULT_FILE, "sha256"}:
            name = self.result.get(RESULT_FILE)
            return name.replace("\\", "/").rpartition("/")[2] if isinstance(name, str) else None
        return None


class Poll(Document, kw_only=True):
    """The receipt of one look at the queue, also of one that found nothing or failed."""

    attempt: AttemptId = field(name="tentativa")
    consumer: Annotated[str, _says("The recipient that looked.")] = field(name="consumidor")
    at: Instant = field(name="instante")
    due_at: Annotated[str | None, _says("When it was scheduled for; null by hand.")] = field(
        name="ocorrencia_prevista", default=None
    )
    coverage: Annotated[Prose, _says("What it looked at.")] = field(name="cobertura", default="")
    result: PollResult = field(name="resultado")
    error: Prose | None = field(name="erro", default=None)
    completed: list[str] = field(name="concluidos", default_factory=list)
    reused: list[str] = field(name="reutilizados", default_factory=list)
    deferred: list[str] = field(name="adiados", default_factory=list)
    impeded: list[str] = field(name="impedidos", default_factory=list)
    divergent: list[str] = field(name="divergentes", default_factory=list)
    failed: list[str] = field(name="falhos", default_factory=list)
    indeterminate: list[str] = field(name="indeterminados", default_factory=list)
    reasons: Annotated[dict[str, str], _says("Why, by request id.")] = field(name="motivos", default_factory=dict)
    others: Annotated[list[str], _says("Other recipients with open requests.")] = field(
        name="outros_destinatarios", default_factory=list
    )


def fold(name: str) -> str:
    """The same for every letter case, Unicode form and spacing of a name."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def keyword(word: str) -> str:
    """A word of the format as the format spells it: `Situação` is `situacao`."""
    if word.isascii() and word.islower() and word.isidentifier():
        return word
    bare = "".join(c for c in unicodedata.normalize("NFD", fold(word)) if not unicodedata.combining(c))
    return bare.replace(" ", "_").replace("-", "_")
