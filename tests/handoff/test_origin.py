"""The origin's side: sending, revising, and using or refusing an answer."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from rotina.handoff import using
from rotina.handoff.answering import answer_by_hand
from rotina.handoff.evidence import latest_use, polls
from rotina.handoff.poll import ActionError
from rotina.handoff.queue import look
from rotina.handoff.sending import Draft, send
from rotina.model.errors import InvalidError, RefusedError
from rotina.processes.control import HaltedError
from tests.support.exchanges import COUNT, R1, answer_data, outcomes, receipt_data

NOW = 1_800_000_000_000
ONE = ["PED-001"]
BASICS = {"origin": "Compras", "recipient": "Análise", "ask": "Faltas?", "criterion": "mínimo - saldo"}


def sent(desk, **more):
    return send(desk.exchange, Draft(**BASICS | more), NOW)


def use(desk, note, refused=False, revision=None):
    found = look(desk.exchange, "PED-001", revision)
    using.use_by_hand(desk.exchange, found, using.Use(refused=refused, note=note, by="Ana"))


def paste(desk, text):
    answer_by_hand(desk.exchange, "PED-001", "The reply", text, "Ana", NOW)


def test_send_copies_its_inputs_so_that_later_edits_do_not_reach_them(desk, tmp_path):
    paths = [tmp_path / "a" / "pedido.json", tmp_path / "b" / "Pedido.json"]
    for path in paths:
        path.parent.mkdir()
        path.write_text(str(path))
    request = sent(desk, inputs=tuple(map(str, paths)), edition="segunda")
    paths[0].write_text("changed")
    assert [desk.exchange.read(each.path).decode() for each in request.inputs] == list(map(str, paths))
    assert desk.json(f"{R1}/pedido.json")["retorno"] == f"{R1}/retorno.json"
    assert outcomes(desk.consume()) == {"completed": ONE}


def test_senders_at_once_each_get_an_id_of_their_own(desk):
    with ThreadPoolExecutor(8) as pool:
        requests = list(pool.map(lambda n: sent(desk, ask=f"pergunta {n}"), range(16)))
    assert sorted(each.id for each in requests) == [f"PED-{n:03}" for n in range(1, 17)]
    assert all(desk.show(each.id).ask == each.ask for each in requests)


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ({"criterion": " "}, "without --criterion"),
        ({"id": "../PED"}, "cannot name a request's folder"),
        ({"inputs": ("/nowhere/at.all",)}, "/nowhere/at.all: not found"),
        ({"inputs": ("/",)}, "not a plain file"),
        ({"origin": "Caf\udce9"}, "not plain UTF-8"),
        ({"changes": "tudo"}, "are for a revision"),
        ({"ask": "x" * 11_000_000}, "limit of 10 MB"),
    ],
)
def test_a_bad_send_leaves_nothing(folder, shared, wrong, named):
    with pytest.raises(InvalidError, match=named):
        sent(folder, **wrong)
    assert list((shared / "Fila").iterdir()) == []


def test_a_revision_says_what_changed_and_keeps_the_rest(desk):
    desk.ask(prioridade="alta")
    desk.consume()
    first = desk.snapshot()
    with pytest.raises(InvalidError, match="--changes"):
        sent(desk, id="ped-001")
    with pytest.raises(RefusedError, match="is Compras's request"):
        sent(desk, id="PED-001", changes="x", origin="Vendas")

    second = send(desk.exchange, Draft(id="ped-001", criterion="com folga", changes="folga"), NOW)
    assert (second.id, second.revision, second.invalidates) == ("PED-001", 2, False)
    assert (second.ask, second.unknown) == ("Quanto falta de cada item?", {"prioridade": "alta"})
    assert desk.exchange.read(second.inputs[0].path).decode() == COUNT
    assert first.items() <= desk.snapshot().items()
    assert (desk.show().condition, desk.show().unused_answers) == ("requested", [1])

    send(desk.exchange, Draft(id="PED-001", changes="contagem errada", invalidates=True), NOW)
    assert (desk.show(revision=1).condition, desk.show().unused_answers) == ("voided", [])


def test_a_collector_records_what_it_produced_and_the_request_is_then_closed(desk):
    desk.ask(demanda="Demanda.md")
    assert (outcomes(desk.collect()), desk.jobs) == ({}, [])
    desk.consume()
    assert latest_use(desk.exchange) is None
    assert outcomes(desk.collect(name="Vendas")) == {}
    assert outcomes(desk.collect(lambda job: f"Plano com: {job.answer.result}")) == {"completed": ONE}

    shown = desk.show()
    assert (shown.condition, shown.use.note, shown.use.by) == ("used", "Plano com: faltam 3", "Compras")
    assert [mark.what for mark in shown.trail] == ["requested", "answered", "used"]
    assert outcomes(desk.collect()) == outcomes(desk.consume()) == {}
    assert latest_use(desk.exchange, recipient="ANÁLISE").id == "PED-001"
    assert latest_use(desk.exchange, recipient="Jurídico") is None
    assert [poll.completed for poll in polls(desk.exchange, "análise")] == [ONE, []]
    assert polls(desk.exchange, since=NOW * 2) == polls(desk.exchange, "Compras") == []


def test_an_attempt_that_has_delivered_is_not_shown_as_working(desk):
    """Its own receipt comes a moment later, or never if it is killed."""
    desk.ask()
    endings = []

    def answering(job):
        desk.write(f"{R1}/retorno.json", answer_data())
        endings.append([mark.what for mark in desk.show().trail][-2:])
        return "faltam 3"

    def collecting(job):
        endings.append([mark.what for mark in desk.show().trail][-2:])
        desk.write(f"{R1}/uso.md", "Plano feito.")
        endings.append([mark.what for mark in desk.show().trail][-2:])
        return "Plano feito."

    desk.consume(answering)
    desk.collect(collecting)
    assert endings == [["requested", "answered"], ["answered", "working"], ["answered", "used"]]


def test_a_collector_may_refuse_and_plain_text_never_does(desk):
    for request_id, printed in [
        ("PED-001", '{"situacao": "Recusado", "motivo": "Falta uma linha"}'),
        ("PED-002", "- Situação: recusado\n\nRecusado o fornecedor A; usei o B."),
    ]:
        desk.ask(request_id)
        desk.consume()
        desk.collect(printed)
    assert (desk.show().condition, desk.show().use.note) == ("refused", "Falta uma linha")
    assert desk.show("PED-002").condition == "used"


def test_a_collector_that_failed_or_was_cut_short_records_no_use(desk):
    desk.ask()
    desk.consume()

    def failing(job):
        assert outcomes(desk.collect()) == {"deferred": ONE}
        raise ActionError("exit", "Exit 1.")

    def halted(job):
        raise HaltedError("stopped")

    assert outcomes(desk.collect(failing)) == {"failed": ONE}
    with pytest.raises(HaltedError):
        desk.collect(halted)
    assert outcomes(desk.collect()) == {"indeterminate": ONE}
    assert desk.show().condition == "answered"
    desk.release()
    assert outcomes(desk.collect()) == {"completed": ONE}


def test_use_by_hand_needs_a_sound_answer_and_happens_once(desk):
    desk.ask()
    with pytest.raises(RefusedError, match="no answer to use"):
        use(desk, "cedo")
    desk.write(f"{R1}/retorno.json", answer_data(revision=2))
    with pytest.raises(RefusedError, match="is for PED-001 r2"):
        use(desk, "errada")
    use(desk, "É de outra revisão", refused=True)
    with pytest.raises(RefusedError, match="on record already"):
        use(desk, "de novo", refused=True)
    assert desk.show().condition == "refused"


@pytest.mark.parametrize(
    ("text", "condition"),
    [
        ("Usei no plano de março.", "used"),
        ("\ufeffRECUSADA: faltou a cobertura\r\n", "refused"),
        ("# Uso\n\n**Situação:** Recusado\nIncompleta.", "refused"),
        ("# Recusado\n\nIncompleta.", "refused"),
        ("Nada foi recusado.", "used"),
        (" \n", "answered"),
    ],
)
def test_a_use_written_by_hand(folder, text, condition):
    folder.ask()
    folder.consume()
    folder.write(f"{R1}/Uso.md", text)
    assert folder.show().condition == condition


def test_a_pasted_reply_is_the_answer_once(desk):
    desk.ask()
    desk.write(f"{R1}/recebimento.json", receipt_data("em_andamento"))
    with pytest.raises(RefusedError, match="answers PED-001 r2"):
        paste(desk, '{"pedido": "PED-001", "revisao": "2", "resultado": 1}')
    paste(
        desk,
        'Claro!\r\n```json\r\n{"pedido": "ped-001", "revisão": "1", "resultado": 3}\r\n```\r\nMais algo?',
    )
    with pytest.raises(RefusedError, match="has an answer already"):
        paste(desk, "outra")
    assert desk.show().answer.result == 3
    assert outcomes(desk.consume()) == {"reused": ONE}


def test_a_pasted_reply_respects_claims_and_impediments(desk):
    desk.ask(insumos=["sumido.csv"])
    with pytest.raises(RefusedError, match=r"sumido\.csv is missing"):
        paste(desk, "3")
    paste(desk, '{"situacao": "impedido", "motivo": "Cadê a contagem?"}')
    assert desk.collect().reasons == {"PED-001": "Cadê a contagem?"}
    desk.ask()

    def working(job):
        with pytest.raises(RefusedError, match="has been working on it"):
            paste(desk, "3")
        return "4"

    assert outcomes(desk.consume(working)) == {"completed": ONE}
