"""Each thing that a consumer's poll can find, and what it does about it."""

import errno
import hashlib
import os
from pathlib import Path

import pytest

from rotina.handoff.evidence import polls
from rotina.handoff.exchange import cause
from rotina.handoff.poll import ActionError
from rotina.model.errors import RefusedError, RunError
from rotina.processes.control import HaltedError
from tests.support.exchanges import COUNT, R1, answer_data, outcomes, receipt_data, request_data

ONE = ["PED-001"]


def raising(error):
    def action(job):
        raise error

    return action


def test_an_empty_poll_says_what_it_covered_and_whom_it_saw(desk):
    desk.ask(destinatario="Jurídico")
    poll = desk.consume(due_at=1_800_000_000_000)
    receipt = desk.json(f"Execucoes/{poll.attempt}.json")
    assert (receipt["resultado"], receipt["erro"], receipt["consumidor"]) == ("vazio", None, "Análise")
    assert receipt["cobertura"] == "Fila: 1 open, 0 of them for Análise; 0 closed"
    assert receipt["outros_destinatarios"] == ["Jurídico"]
    assert receipt["ocorrencia_prevista"].startswith("2027-01-15")
    assert desk.jobs == []
    assert list(desk.snapshot()) == [f"{R1}/pedido.json"]


def test_a_new_request_is_claimed_answered_and_read_back(desk):
    desk.ask(prioridade="alta")

    def action(job):
        assert desk.json(f"{R1}/recebimento.json")["situacao"] == "em_andamento"
        assert Path(job.root, job.request.inputs[0].path).read_text() == COUNT
        assert job.request.unknown == {"prioridade": "alta"}
        return '{"resultado": [3], "pedido": "OUTRO", "fontes_recebidas": ["inventada"], "confianca": 0.9}'

    poll = desk.consume(action)
    assert outcomes(poll) == {"completed": ONE}
    answer = desk.json(f"{R1}/retorno.json")
    assert (answer["pedido"], answer["revisao"], answer["tentativa"]) == ("PED-001", 1, poll.attempt)
    assert (answer["resultado"], answer["confianca"]) == ([3], 0.9)
    assert answer["fontes_recebidas"] == ["Insumos/contagem.csv, segunda contagem, março"]
    assert desk.json(f"{R1}/recebimento.json") == desk.json(f"{R1}/tentativas/1.json")
    assert desk.json(f"{R1}/recebimento.json")["situacao"] == "concluido"
    assert desk.json(f"Execucoes/{poll.attempt}.json")["ocorrencia_prevista"] is None
    assert desk.show().condition == "answered"


@pytest.mark.parametrize(
    ("printed", "result"),
    [
        ("faltam 3\n", "faltam 3"),
        ('[{"item": "bucha"}]', [{"item": "bucha"}]),
        ('{"bucha": 3}', {"bucha": 3}),
        ("[ok] tudo [certo]", "[ok] tudo [certo]"),
        ('Aqui está:\n```json\n{"Resultado": 0}\n```\nAté mais!', 0),
        ('Veja:\n```json\n{"bucha": 3}\n```\nÉ isso.', 'Veja:\n```json\n{"bucha": 3}\n```\nÉ isso.'),
        ('{"resultado": []}', []),
    ],
)
def test_what_an_action_prints_becomes_the_result(folder, printed, result):
    folder.ask()
    assert outcomes(folder.consume(printed)) == {"completed": ONE}
    assert folder.json(f"{R1}/retorno.json")["resultado"] == result


@pytest.mark.parametrize(
    ("printed", "named"),
    [
        (" \n", "is empty"),
        ('{"resultado": [1,\n2', "line 2"),
        ('{"situacao": "resultado_disponivel"}', "no resultado"),
        ('{"situacao": "ok", "resultado": 1}', "resultado_disponivel, fora_do_escopo"),
        ('{"resultado": {"arquivo": "sumido.csv"}}', "sumido.csv is missing"),
        ('{"resultado": {"arquivo": "uso.md"}}', "cannot be called"),
        pytest.param("x" * 11_000_000, "limit of 10 MB", id="huge"),
    ],
)
def test_output_that_is_no_answer_fails_and_publishes_nothing(folder, printed, named):
    folder.ask()
    poll = folder.consume(printed)
    assert outcomes(poll) == {"failed": ONE}
    assert named in poll.reasons["PED-001"]
    assert folder.exchange.read(f"{R1}/retorno.json") is None


def test_a_result_can_be_a_file_beside_the_answer(desk):
    desk.ask()

    def action(job):
        Path(job.parts, "faltas.csv").write_text("bucha,3\n")
        return {"resultado": {"arquivo": "faltas.csv"}}

    assert outcomes(desk.consume(action)) == {"completed": ONE}
    assert desk.exchange.read(desk.show().answer.file) == b"bucha,3\n"
    desk.write(f"{R1}/faltas.csv", "buc")
    assert "faltas.csv has changed, or is half synced" in desk.collect().reasons["PED-001"]


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"insumos": [{"local": "Insumos/outra.csv"}]}, "Insumos/outra.csv is missing"),
        ({"insumos": [{"local": "Insumos/contagem.csv", "sha256": "00"}]}, "contagem.csv has changed"),
        ({"insumos": [{"local": "../fora.csv"}]}, "outside the exchange"),
        ({"insumos": [{"local": "https://example.invalid/a.csv"}]}, "outside the exchange"),
        ({"insumos": [{"edicao": "1"}]}, "insumo 1 has no local"),
        ({"contribuicao": " "}, "has no contribuicao"),
        ({"criterio": None}, "has no criterio"),
        ({"efeitos_autorizados": []}, "has no efeitos_autorizados"),
        ({"retorno": "Fila/PED-002/r1/retorno.json"}, "retorno points elsewhere"),
        ({"id": "PED-007"}, "says it is PED-007 r1"),
    ],
)
def test_an_insufficient_request_is_impeded_alone_and_taken_up_once_mended(desk, changes, named):
    desk.ask(**changes)
    desk.ask("PED-002")
    assert outcomes(desk.consume()) == {"impeded": ONE, "completed": ["PED-002"]}
    receipt = desk.json(f"{R1}/recebimento.json")
    assert receipt["situacao"] == "impedido"
    assert named in receipt["motivo"]

    before = desk.snapshot()
    assert desk.consume().impeded == ONE
    assert desk.snapshot() == before
    assert named in desk.collect().reasons["PED-001"]
    assert desk.show().condition == "impeded"

    desk.ask()
    assert outcomes(desk.consume()) == {"completed": ONE}
    assert [mark.what for mark in desk.show().trail] == ["requested", "impeded", "answered"]


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("pedido.json", '{\n"id": "PED-001",\n"revisao": 1\n"origem": "x"}', "pedido.json, line 4"),
        ("pedido.json", "", "pedido.json is empty"),
        ("retorno.json", '{"pedido": "PED-001", "revi', "retorno.json, line 1: the JSON stops short"),
        ("pedido (conflicted copy 2027-01-04).json", "{}", "conflicting copy of pedido.json"),
        ("retorno.sync-conflict-20270104-ABCDEF.json", "{}", "conflicting copy of retorno.json"),
        ("retorno.json.txt", "{}", "conflicting copy of retorno.json"),
        ("Pedido.json", "{}", "conflicting copy of pedido.json"),
        ("../r1 (1)/pedido.json", "{}", "conflicting copy of r1"),
    ],
)
def test_a_malformed_half_synced_or_conflicting_file_impedes(desk, name, content, named):
    desk.ask()
    path = os.path.normpath(f"{R1}/{name}")
    desk.write(path, content)
    assert outcomes(desk.consume()) == {"impeded": ONE}
    assert named in desk.json(f"{R1}/recebimento.json")["motivo"]
    assert desk.exchange.read(path) == content.encode()
    assert desk.jobs == []


def test_a_broken_request_that_names_another_recipient_is_left_to_them(desk):
    desk.write(f"{R1}/pedido.json", '{"destinatario": "Jurídico", "criterio": ')
    poll = desk.consume()
    assert (outcomes(poll), poll.others) == ({}, ["Jurídico"])


def test_a_request_outside_a_revision_folder_is_not_passed_over(desk):
    desk.write("Fila/PED-001/pedido.json", request_data())
    desk.write("Fila/solto.json", request_data())
    desk.write("Fila/desktop.ini", "")
    poll = desk.consume()
    assert outcomes(poll) == {"impeded": ["PED-001", "solto.json"]}
    assert all("Fila/ID/r1/pedido.json" in reason for reason in poll.reasons.values())


def test_a_receipt_that_synced_before_its_answer_never_leads_to_a_second_one(desk):
    desk.ask()
    desk.write(f"{R1}/recebimento.json", receipt_data("concluido"))
    for _ in range(3):
        assert "there is no retorno.json" in desk.consume().reasons["PED-001"]
    desk.write(f"{R1}/retorno.json", answer_data())
    assert outcomes(desk.consume()) == {"reused": ONE}
    assert desk.json(f"{R1}/recebimento.json")["situacao"] == "concluido"
    assert desk.jobs == []


def test_an_unreadable_receipt_may_be_a_claim_so_it_is_kept_until_released(desk):
    desk.ask()
    desk.write(f"{R1}/recebimento.json", '{"situacao": "em_and')
    before = desk.snapshot()
    assert "recebimento.json, line 1" in desk.consume().reasons["PED-001"]
    assert desk.snapshot() == before
    desk.release()
    assert outcomes(desk.consume()) == {"completed": ONE}


def test_an_answer_not_yet_used_is_reused_and_nothing_is_rewritten(desk):
    desk.ask()
    desk.write(f"{R1}/retorno.json", answer_data())
    desk.write(f"{R1}/recebimento.json", receipt_data("concluido"))
    before = desk.snapshot()
    assert outcomes(desk.consume()) == {"reused": ONE}
    assert (desk.snapshot(), desk.jobs) == (before, [])


@pytest.mark.parametrize("receipt", [None, receipt_data("em_andamento", nota="minha"), "{"])
def test_an_unfinished_receipt_beside_an_answer_is_mended(desk, receipt):
    desk.ask()
    desk.write(f"{R1}/retorno.json", answer_data())
    if receipt:
        desk.write(f"{R1}/recebimento.json", receipt)
    answer = desk.exchange.read(f"{R1}/retorno.json")
    assert outcomes(desk.consume()) == {"reused": ONE}
    mended = desk.json(f"{R1}/recebimento.json")
    assert (mended["situacao"], mended["tentativa"]) == ("concluido", "Ana-1")
    assert ("nota" in mended) == isinstance(receipt, dict)
    assert desk.exchange.read(f"{R1}/retorno.json") == answer


@pytest.mark.parametrize("identity", [{"pedido": "PED-009"}, {"revisao": 2}])
def test_an_answer_to_something_else_is_divergent_and_every_file_is_kept(desk, identity):
    desk.ask()
    desk.write(f"{R1}/retorno.json", answer_data() | identity)
    before = desk.snapshot()
    assert outcomes(desk.consume()) == outcomes(desk.collect()) == {"divergent": ONE}
    assert (desk.snapshot(), desk.jobs, desk.show().condition) == (before, [], "divergent")


def test_a_request_edited_in_place_is_divergent_but_one_merely_saved_again_is_not(desk):
    desk.ask()
    desk.consume()
    desk.write(f"{R1}/pedido.json", dict(reversed(request_data(revisao="1").items())))
    assert outcomes(desk.consume()) == {"reused": ONE}
    desk.ask(criterio="o dobro")
    before = desk.snapshot()
    assert outcomes(desk.consume()) == outcomes(desk.collect()) == {"divergent": ONE}
    assert desk.snapshot() == before


def test_a_request_edited_while_it_is_worked_on_is_divergent_at_once(desk):
    desk.ask()
    assert outcomes(desk.consume(lambda job: desk.ask(criterio="o dobro") or "3")) == {"divergent": ONE}


def test_a_live_attempt_is_deferred_to_however_long_it_takes(desk):
    desk.ask()

    def slow(job):
        for minutes in range(0, 50, 10):
            later = desk.consume(clock=lambda now=1_900_000_000_000 + minutes * 60_000: now)
            assert outcomes(later) == {"deferred": ONE}
        assert desk.show().condition == "working"
        return "3"

    assert outcomes(desk.consume(slow)) == {"completed": ONE}
    assert len(desk.jobs) == 1


@pytest.mark.parametrize("claim", [{}, {"maquina": "elsewhere"}])
def test_someone_elses_claim_is_never_called_dead(desk, claim):
    desk.ask()
    desk.write(f"{R1}/recebimento.json", receipt_data("em_andamento", **claim))
    before = desk.snapshot()
    assert outcomes(desk.consume(fate="harmless")) == {"deferred": ONE}
    assert desk.snapshot() == before


def test_a_persons_new_claim_under_an_old_name_is_respected(desk):
    desk.ask()
    desk.write(f"{R1}/recebimento.json", receipt_data("em_andamento"))
    desk.release()
    desk.write(f"{R1}/recebimento.json", receipt_data("em_andamento", instante="2020-02-03T10:00:00-03:00"))
    assert outcomes(desk.consume()) == {"deferred": ONE}


def test_a_queue_that_cannot_be_read_fails_and_is_never_empty(folder, shared):
    (shared / "Fila").rmdir()
    with pytest.raises(RunError, match="Fila: not found"):
        folder.consume()
    (shared / "Fila").write_text("")
    with pytest.raises(RunError, match="Fila: unavailable"):
        folder.consume()
    assert [poll.result.value for poll in polls(folder.exchange)] == ["erro", "erro"]
    assert cause(OSError(errno.ESTALE, "Stale file handle")) == "unavailable (Stale file handle)"


def test_an_exchange_that_is_not_mounted_is_not_made_anew(folder, shared):
    shared.rename(shared.with_name("away"))
    with pytest.raises(RunError, match="not found"):
        folder.consume()
    assert not shared.exists()


def test_a_queue_that_may_not_be_read_says_so(folder, shared):
    (shared / "Fila").chmod(0)
    me = os.geteuid()
    os.seteuid(me or 65534)  # root may read anything
    try:
        with pytest.raises(RunError, match="permission denied"):
            folder.consume()
    finally:
        os.seteuid(me)
        (shared / "Fila").chmod(0o700)


def test_parts_that_are_done_are_kept_and_only_the_rest_is_taken_up(desk):
    desk.ask()
    desk.ask("PED-002")
    done = []

    def one_part_at_a_time(job):
        rest = [name for name in "ab" if not Path(job.parts, name).exists() and job.request.id == "PED-001"]
        if rest:
            done.append(rest[0])
            Path(job.parts, rest[0]).write_text("feito")
        if len(rest) > 1:
            raise ActionError("exit", "b is not ready.")
        return "tudo"

    assert outcomes(desk.consume(one_part_at_a_time)) == {"failed": ONE, "completed": ["PED-002"]}
    assert desk.show().condition == "failed"
    assert outcomes(desk.consume(one_part_at_a_time)) == {"completed": ONE, "reused": ["PED-002"]}
    assert done == ["a", "b"]


def test_three_tries_at_most_until_a_person_releases_it(desk):
    desk.ask()
    for _ in range(5):
        poll = desk.consume(raising(ActionError("exit", "Exit 1.")))
        assert outcomes(poll) == {"failed": ONE}
    assert len(desk.jobs) == 3
    assert "rotina handoff release PED-001" in poll.reasons["PED-001"]
    assert outcomes(desk.collect()) == {"failed": ONE}
    desk.release()
    assert desk.show().condition == "requested"
    assert outcomes(desk.consume()) == {"completed": ONE}
    with pytest.raises(RefusedError, match="nothing to release"):
        desk.release()


def test_an_expired_login_ends_the_poll_and_uses_up_no_try(desk):
    desk.ask()
    desk.ask("PED-002")
    for _ in range(4):
        with pytest.raises(RunError):
            desk.consume(raising(RunError("login", "Log in.")))
    assert len(desk.jobs) == 4
    assert outcomes(desk.consume()) == {"completed": ["PED-001", "PED-002"]}


@pytest.mark.parametrize("cause_of_halt", ["stopped", "timeout"])
def test_an_attempt_cut_short_is_indeterminate_until_released(desk, cause_of_halt):
    desk.ask()
    with pytest.raises(HaltedError):
        desk.consume(raising(HaltedError(cause_of_halt)))
    [receipt] = polls(desk.exchange)
    assert (receipt.result.value, receipt.indeterminate) == ("erro", ONE)
    assert outcomes(desk.consume()) == {"indeterminate": ONE}
    assert desk.show().condition == "indeterminate"
    desk.release()
    assert outcomes(desk.consume()) == {"completed": ONE}


def test_an_attempt_cut_short_where_it_could_have_no_effect_is_tried_again(desk):
    desk.ask()
    with pytest.raises(HaltedError):
        desk.consume(raising(HaltedError("timeout")), harmless=True)
    assert outcomes(desk.consume()) == {"completed": ONE}


@pytest.mark.parametrize(("fate", "outcome"), [("dead", "indeterminate"), ("harmless", "completed")])
def test_its_own_dead_attempt(desk, fate, outcome):
    desk.ask()
    desk.write(f"{R1}/tentativas/1.json", receipt_data("em_andamento", maquina="here"))
    assert outcomes(desk.consume(fate=fate)) == {outcome: ONE}
    assert desk.json(f"{R1}/recebimento.json")["situacao"] in ("indeterminado", "concluido")


def test_an_attempt_that_finished_just_before_it_was_found_dead_is_not_repeated(desk):
    desk.ask()
    desk.write(f"{R1}/tentativas/1.json", receipt_data("em_andamento", maquina="here"))

    def finished_meanwhile(attempt):
        desk.write(f"{R1}/retorno.json", answer_data())
        return "harmless"

    assert outcomes(desk.consume(fate=finished_meanwhile)) == {"reused": ONE}


def test_only_the_current_attempt_may_publish(desk):
    desk.ask()

    def overtaken(job):
        desk.release()
        return "velha"

    assert outcomes(desk.consume(overtaken)) == {"failed": ONE}
    assert desk.json(f"{R1}/tentativas/1.retorno.json")["resultado"] == "velha"
    assert outcomes(desk.consume("nova")) == {"completed": ONE}
    assert desk.json(f"{R1}/retorno.json")["resultado"] == "nova"


def test_a_request_outside_its_scope_is_answered_as_such(desk):
    desk.ask()
    reply = {"situacao": "fora_do_escopo", "limites": "Só estoque", "proximo_movimento": "Peça ao Jurídico"}
    assert outcomes(desk.consume(reply)) == {"completed": ONE}
    answer = desk.show().answer
    assert (answer.out_of_scope, answer.limits, answer.next_step) == (True, "Só estoque", "Peça ao Jurídico")


def test_an_actions_own_objection_stands_until_an_input_changes(desk):
    desk.ask()
    for _ in range(2):
        poll = desk.consume({"situacao": "impedido", "motivo": "Falta a coluna minimo"})
        assert (poll.impeded, poll.reasons) == (ONE, {"PED-001": "Falta a coluna minimo"})
    assert len(desk.jobs) == 1
    desk.write("Insumos/contagem.csv", COUNT + "rosca,1,2\n")
    assert outcomes(desk.consume()) == {"completed": ONE}


def test_only_the_latest_revision_is_worked_on_and_it_must_say_what_changed(desk):
    desk.ask()
    desk.ask(revision=10)
    desk.ask(revision=9, mudancas="x", invalida_anterior=False)
    reason = desk.consume().reasons["PED-001"]
    assert "r10/pedido.json has no mudancas" in reason
    assert "has no invalida_anterior" in reason
    checksum = hashlib.sha256(COUNT.encode()).hexdigest().upper()
    inputs = [{"local": "Insumos/contagem.csv", "sha256": checksum}]
    desk.ask(revision=10, mudancas="nova contagem", invalida_anterior="Não", insumos=inputs)
    assert outcomes(desk.consume()) == {"completed": ONE}
    assert [job.request.revision for job in desk.jobs] == [10]
    assert desk.show(revision=1).condition == "superseded"
