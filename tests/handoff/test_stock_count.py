"""The example's analyst reads a count as spreadsheets save it."""

import importlib.util
from decimal import Decimal

import pytest


@pytest.fixture
def read(tmp_path, pytestconfig):
    spec = importlib.util.spec_from_file_location("count", pytestconfig.rootpath / "examples/stock/analyst/count.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)

    def read_text(text, encoding="utf-8"):
        (tmp_path / "count.csv").write_bytes(text.encode(encoding))
        try:
            return module.read_count(tmp_path / "count.csv")
        except module.CountError as error:
            return str(error)

    return read_text


@pytest.mark.parametrize(
    "saved",
    [
        "item,saldo,minimo\ncabo,1180.5,1200\n",
        "\ufeffItem;Saldo;Mínimo\r\ncabo;1.180,5;1.200\r\n",
        'item,saldo,minimo\ncabo,"1180,50",1200\n',
        "sep=;\nContagem de abril;;\n;;\nMÍNIMO;Item;Saldo;\n1200; cabo ;1180,5;\n;;;\n1200;Total;1180,5;\n",
        "item\tsaldo\tminimo\ncabo\t1,180.5\t1.2E+03",
    ],
)
def test_it_reads_as_the_clean_count_does(read, saved):
    assert read(saved) == [("cabo", Decimal("1180.5"), 1200)]


@pytest.mark.parametrize(
    ("saved", "named"),
    [
        ("item;saldo;minimo\ncabo;9;1.200\n", "line 2: '1.200' could be thousands or a fraction"),
        ("item,saldo,minimo\ncabo,9,5,12\n", "line 2 has more cells than the header"),
        ("item;saldo;minimo\ncabo;9,5;12\nfio;1.5;2\n", "line 3: '1.5' is not a number written like the others"),
        ("item;saldo;minimo\ncabo;9;12\nCabo;1;2\n", "line 3 needs an item name of its own"),
        ("item;saldo\ncabo;9\n", "no line has the column names"),
    ],
)
def test_it_does_not_guess(read, saved, named):
    assert named in read(saved)


def test_another_encoding_is_named(read):
    assert "Save it as 'CSV UTF-8'" in read("item;saldo;mínimo\ncabo;9;12\n", "cp1252")
