"""Files as people really save them, and files that nobody should."""

import contextlib
import json
import os
import unicodedata
from pathlib import Path

import jsonschema
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rotina.handoff import documents
from rotina.handoff.answering import read_reply
from rotina.handoff.contract import Answer, Poll, Receipt, Request
from rotina.handoff.schemas import schemas
from rotina.model.errors import InvalidError
from tests.support.exchanges import COUNT, R1, answer_data, outcomes, receipt_data, request_data

CLEAN = json.dumps(request_data(), ensure_ascii=False, indent=2)
SCHEMAS = Path(__file__).parents[2] / "docs" / "schemas"


def read(text):
    return documents.read(Request, "pedido.json", text if isinstance(text, bytes) else text.encode())


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        f"```json\r{CLEAN}\r```".replace("\n", "\r"),
        f"Segue o pedido:\n\n```JSON\n{CLEAN}\n```\n\nQuer mais alguma coisa?",
        f"```json {json.dumps(request_data())}```",
        CLEAN.replace('"revisao": 1', '"revisao": "1"'),
        CLEAN.replace('"revisao": 1', '"Revisão": "r1"'),
        CLEAN.replace('"revisao": 1', '"revisao": 1.0'),
        CLEAN.replace("efeitos_autorizados", "Efeitos autorizados"),
        CLEAN.replace('"Compras"', '" Compras\u00a0"'),
        json.dumps(request_data(insumos=request_data()["insumos"][0]) | {"mudancas": None}),
    ],
)
def test_it_reads_as_the_clean_file_does(saved):
    assert read(saved) == read(CLEAN)


@pytest.mark.parametrize(
    ("saved", "named"),
    [
        (CLEAN.replace('"Compras"', "“Compras”"), "line 4: JSON takes only straight double quotes"),
        (CLEAN.replace('"março"', '"março",'), "no comma before a closing bracket"),
        ("```json\n" + CLEAN.replace('"Compras",', '"Compras"') + "\n```", "line 6: not valid JSON"),
        (CLEAN[:90], "stops short"),
        (CLEAN.encode("cp1252"), "line 5: not UTF-8"),
        (CLEAN.replace('"revisao": 1', '"revisao": 1, "revisao": 2'), "given twice"),
        (CLEAN.replace('"revisao": 1', '"revisao": 1, "Revisão": 2'), "revisao twice"),
        (CLEAN.replace('"revisao": 1', '"revisao": true'), "revisao cannot be 'true'"),
        (CLEAN.replace('"revisao": 1', '"revisao": NaN'), "NaN is not a number"),
        (CLEAN.replace("Compras", "\\ud800"), "half of a"),
        (f"[{CLEAN}]", "one JSON object"),
        pytest.param("[" * 100_000, "deeper than 64", id="deep"),
        pytest.param(" " * 11_000_000, "limit of 10 MB", id="huge"),
    ],
)
def test_a_broken_file_is_named_with_its_cause(saved, named):
    with pytest.raises(InvalidError, match=named) as refusal:
        read(saved)
    assert str(refusal.value).startswith("pedido.json")


def test_names_in_another_letter_case_or_unicode_form_are_the_same_names(folder, shared):
    decomposed = unicodedata.normalize("NFD", "Contagem de Março.csv")
    (shared / "Fila").rename(shared / "fila")
    (shared / "Execuções").mkdir()
    folder.write(f"insumos/{decomposed}", COUNT)
    folder.write("fila/Ped-001/R1/ao lado.csv", COUNT)
    request = request_data(
        destinatario=unicodedata.normalize("NFD", "ANÁLISE "),
        insumos=[".\\Insumos\\contagem de março.csv", "ao lado.csv"],
    )
    folder.write("fila/Ped-001/R1/Pedido.JSON", request)
    assert outcomes(folder.consume()) == {"completed": ["Ped-001"]}
    paths = [each.path for each in folder.jobs[0].request.inputs]
    assert paths == [f"insumos/{decomposed}", "fila/Ped-001/R1/ao lado.csv"]
    assert sorted(os.listdir(shared)) == ["Execuções", "fila", "insumos"]


def test_no_link_leads_a_read_or_a_write_outside(folder, shared, tmp_path):
    outside = tmp_path / "outside"
    (outside / "r1").mkdir(parents=True)
    (outside / "r1" / "pedido.json").write_text(json.dumps(request_data("PED-002")))
    folder.ask(insumos=["Insumos/link"])
    (shared / "Insumos" / "link").symlink_to(outside / "r1" / "pedido.json")
    (shared / "Fila" / "PED-002").symlink_to(outside)
    for request_id, name in [("PED-003", "tentativas"), ("PED-004", "partes"), ("PED-005", "retorno.json")]:
        folder.ask(request_id)
        (shared / "Fila" / request_id / "r1" / name).symlink_to(outside / "r1")
    folder.ask("PED-006", insumos=["Insumos/pipe"])
    os.mkfifo(shared / "Insumos" / "pipe")
    folder.ask("PED-007", insumos=["Insumos/inside"])
    (shared / "Insumos" / "inside").symlink_to("contagem.csv")

    poll = folder.consume()
    assert [job.request.id for job in folder.jobs] == poll.completed == ["PED-007"]
    assert sorted(poll.reasons) == [f"PED-00{n}" for n in range(1, 7)]
    assert "outside the exchange" in poll.reasons["PED-001"]
    assert [path.name for path in outside.rglob("*")] == ["r1", "pedido.json"]


def test_a_result_file_that_links_outside_is_not_copied_in(desk, tmp_path):
    (tmp_path / "secret").write_text("secret")
    desk.ask()

    def linking(job):
        Path(job.parts, "r.txt").symlink_to(tmp_path / "secret")
        return {"resultado": {"arquivo": "r.txt"}}

    assert desk.consume(linking).completed == []
    assert desk.exchange.read(f"{R1}/r.txt") is None


def test_the_published_schemas_are_the_codes_and_fit_what_it_writes(folder):
    published = {path.name: path.read_text(encoding="utf-8") for path in SCHEMAS.iterdir()}
    assert published == schemas(), "run: python -m rotina.handoff.schemas docs/schemas"
    folder.ask(prioridade="alta")
    poll = folder.consume()
    files = {name: f"{R1}/{name}.json" for name in ("pedido", "recebimento", "retorno")}
    for name, path in (files | {"execucao": f"Execucoes/{poll.attempt}.json"}).items():
        validator = jsonschema.Draft202012Validator(json.loads(published[f"{name}.schema.json"]))
        assert validator.is_valid(folder.json(path))
        assert not validator.is_valid({})


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8)
    | st.sampled_from(["", ".", "..", "/", "a\0b", "Fila", "x" * 300, "em_andamento", "concluido", "1"]),
    lambda inner: st.lists(inner, max_size=2)
    | st.dictionaries(st.sampled_from(["local", "arquivo", "sha256", "x"]), inner, max_size=2),
    max_leaves=4,
)  # fmt: skip


@st.composite
def damaged(draw, data):
    keys = st.sampled_from([*data, "instante", "maquina", "invalida_anterior", "unknown"])
    content = json.dumps(data | draw(st.dictionaries(keys, VALUES, max_size=2))).encode()
    if draw(st.integers(0, 3)):
        return content
    start = draw(st.integers(0, len(content)))
    return content[:start] + draw(st.binary(max_size=4)) + content[start + draw(st.integers(0, 20)) :]


FUZZ = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))


@settings(FUZZ, max_examples=300)
@given(damaged(request_data()) | damaged(answer_data()) | st.binary(max_size=40))
def test_the_readers_refuse_by_name_or_read_what_they_can_write_again(content):
    with contextlib.suppress(InvalidError):
        read_reply("file", content.decode(errors="replace"))
    for kind in (Request, Answer, Receipt, Poll):
        try:
            document = documents.read(kind, "file", content)
        except InvalidError as error:
            assert str(error).startswith("file")  # noqa: PT017
        else:
            assert documents.read(kind, "file", documents.encode(document)) == document


@settings(FUZZ, max_examples=50)
@given(
    pedido=damaged(request_data()),
    retorno=st.none() | damaged(answer_data()),
    recebimento=st.none() | damaged(receipt_data("falhou")),
)
def test_no_content_of_a_revision_ends_a_poll(desk, pedido, retorno, recebimento):
    desk.store.remove_folder("Fila/PED-001")
    desk.write("Insumos/contagem.csv", COUNT)
    for name, content in {"pedido": pedido, "retorno": retorno, "recebimento": recebimento}.items():
        if content is not None:
            desk.write(f"{R1}/{name}.json", content)
    poll = desk.consume()
    assert poll.others or list(outcomes(poll).values()) == [["PED-001"]]
    desk.collect()
    assert desk.show().id == "PED-001"
