"""Packs that a person carries, the page that `init` writes, and `probe`."""

import errno
import json
import os
import re
import stat
import zipfile

import pytest

from rotina.handoff.carrying import pack, unpack
from rotina.handoff.layout import lay_out
from rotina.handoff.probe import probe
from rotina.model.errors import InvalidError, RefusedError
from tests.support.exchanges import COUNT, R1, Desk, outcomes, request_data


def packed(desk, path):
    pack(desk.exchange, "PED-001", str(path))
    return str(path)


def archive(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in members.items():
            file.writestr(name, content)
    return str(path)


def test_there_and_back_and_an_old_pack_turns_nothing_back(desk, tmp_path):
    far = Desk.in_folder(tmp_path / "far")
    desk.ask()
    outward = packed(desk, tmp_path / "out.zip")
    assert unpack(far.exchange, outward)[1] == ["Insumos/contagem.csv", f"{R1}/pedido.json"]

    midway = []
    far.consume(lambda job: midway.append(packed(far, tmp_path / "midway.zip")) or "3")
    unpack(desk.exchange, midway[0])
    assert desk.show().condition == "working"
    unpack(desk.exchange, packed(far, tmp_path / "back.zip"))
    assert desk.snapshot() == far.snapshot()
    assert unpack(desk.exchange, midway[0])[1] == unpack(desk.exchange, outward)[1] == []

    assert outcomes(desk.collect()) == {"completed": ["PED-001"]}
    unpack(far.exchange, packed(desk, tmp_path / "used.zip"))
    assert far.show().condition == "used"


def test_a_pack_that_contradicts_the_exchange_writes_nothing(desk, tmp_path):
    far = Desk.in_folder(tmp_path / "far")
    desk.ask()
    far.ask(criterio="outro")
    far.consume()
    before = desk.snapshot()
    with pytest.raises(RefusedError, match=r"pedido\.json in the archive differs"):
        unpack(desk.exchange, packed(far, tmp_path / "back.zip"))
    assert desk.snapshot() == before


def link():
    member = zipfile.ZipInfo(f"{R1}/link")
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


@pytest.mark.parametrize(
    "name",
    ["../escaped", "/tmp/escaped", "Fila/../../escaped", "..\\escaped", "C:/escaped", link(), ".git/config"],
)
def test_an_archive_cannot_write_outside_its_requests(folder, shared, tmp_path, name):
    path = archive(tmp_path / "bad.zip", {f"{R1}/pedido.json": json.dumps(request_data()), name: "x"})
    with pytest.raises(InvalidError, match=r"outside the exchange|none of its requests"):
        unpack(folder.exchange, path)
    assert sorted(each.name for each in tmp_path.rglob("*")) == ["Fila", "bad.zip", "troca"]


def test_an_archive_cannot_plant_a_dot_file_by_calling_it_an_input(folder, tmp_path):
    request = json.dumps(request_data(insumos=[".git/hooks/pre-commit"]))
    path = archive(tmp_path / "bad.zip", {f"{R1}/pedido.json": request, ".git/hooks/pre-commit": "x"})
    with pytest.raises(InvalidError, match="hidden"):
        unpack(folder.exchange, path)


def test_an_archive_cannot_write_through_a_link_in_the_exchange(folder, shared, tmp_path):
    (tmp_path / "outside").mkdir()
    (shared / "Insumos").symlink_to(tmp_path / "outside")
    members = {f"{R1}/pedido.json": json.dumps(request_data()), "Insumos/contagem.csv": COUNT}
    with pytest.raises(OSError, match="outside the exchange"):
        unpack(folder.exchange, archive(tmp_path / "a.zip", members))
    assert list((tmp_path / "outside").iterdir()) == []


def test_an_archive_made_by_a_file_manager_and_archives_that_are_none(folder, tmp_path):
    members = {f"troca/{R1}/pedido.json": json.dumps(request_data(insumos=[])), "__MACOSX/troca/._Fila": ""}
    path = archive(tmp_path / "a.zip", members)
    assert unpack(folder.exchange, path)[0] == ["PED-001"]
    os.truncate(path, 100)
    with pytest.raises(InvalidError, match="not a whole, plain zip"):
        unpack(folder.exchange, path)
    with pytest.raises(InvalidError, match="over the limit"):
        unpack(folder.exchange, archive(tmp_path / "b.zip", {f"{R1}/{n}": "" for n in range(10_001)}))


def test_the_page_gives_real_paths_and_forms_that_work_once_filled_in(shared):
    assert lay_out(str(shared), "Compras", "Análise") == ["Fila", "Execucoes", "Insumos", "LEIA-ME.md"]
    page = (shared / "LEIA-ME.md").read_text()
    assert f"Liste `{shared}/Fila`" in page
    assert f"List `{shared}/Fila`" in page
    request, _, answer, _ = map(json.loads, re.findall(r"```json\n(.*?)```", page, re.DOTALL))

    desk = Desk.in_folder(shared)
    desk.write(f"{R1}/pedido.json", request)
    assert "has no contribuicao, criterio, efeitos_autorizados" in desk.consume().reasons["PED-001"]
    filled = {"contribuicao": "Faltas?", "criterio": "subtrair", "efeitos_autorizados": "ler", "insumos": []}
    desk.write(f"{R1}/pedido.json", request | filled)
    desk.write(f"{R1}/retorno.json", answer | {"pedido": "PED-001", "resultado": "3"})
    desk.write(f"{R1}/uso.md", re.search(r"```markdown\n(.*?)```", page, re.DOTALL)[1])
    assert desk.show().condition == "used"
    assert lay_out(str(shared)) == []


def test_probe_tries_everything_and_leaves_nothing(desk):
    desk.ask()
    before = desk.exchange.tree("", 4)
    report = probe(desk.exchange)
    assert (report.usable, report.exclusive_claims, len(report.trials)) == (True, True, 5)
    assert desk.exchange.tree("", 4) == before


def test_probe_promises_nothing_of_a_folder_that_is_not_there(folder, shared):
    shared.rename(shared.with_name("away"))
    report = probe(folder.exchange)
    assert (report.usable, report.exclusive_claims) == (False, False)
    assert [advice.split(".")[0] for advice in report.advice] == ["Nothing is guaranteed here"]


@pytest.mark.parametrize(("name", "marker"), [("OneDrive - Firma", "x"), ("Docs", ".stfolder")])
def test_probe_advises_one_consumer_in_a_synced_folder(tmp_path, name, marker):
    (tmp_path / name / marker).mkdir(parents=True)
    report = probe(Desk.in_folder(tmp_path / name / "troca").exchange)
    assert (report.usable, report.exclusive_claims) == (True, False)
    assert "keep to one consumer" in report.advice[0]


def test_a_file_system_without_hard_links_still_has_exclusive_claims(folder, monkeypatch):
    def unsupported(*arguments, **options):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", unsupported)
    folder.ask()
    assert probe(folder.exchange).exclusive_claims
    assert outcomes(folder.consume()) == {"completed": ["PED-001"]}
