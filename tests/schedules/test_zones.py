import pytest

from rotina.model.errors import InvalidError
from rotina.zones import local_zone, zone_named


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("Europe/Paris", "Europe/Paris"),
        (" america/sao_paulo ", "America/Sao_Paulo"),
        ("America/São Paulo", "America/Sao_Paulo"),
        ("new york", "America/New_York"),
        ("Europe/Isle_Of_Man", "Europe/Isle_of_Man"),
        ("utc", "UTC"),
        ("ETC/GMT+3", "Etc/GMT+3"),
    ],
)
def test_a_zone_is_found_however_it_is_spelled(typed, name):
    assert zone_named(typed) == name


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("Europe/Lisbom", "Did you mean 'Europe/Lisbon'"),
        ("Lisboa", "Did you mean 'Lisbon'"),
        ("EST", "ambiguous.*America/New_York"),
        ("ist", "ambiguous"),
        ("UTC-3", "is an offset"),
        ("GMT+0200", "is an offset"),
        *[(junk, "not a time zone") for junk in ("", "America", "../Utc", "/Etc/Passwd", "A/B\0", "A/B" + "b" * 999)],
    ],
)
def test_a_doubtful_zone_is_refused(typed, cause):
    with pytest.raises(InvalidError, match=cause):
        zone_named(typed)


@pytest.mark.parametrize(
    ("setting", "name"),
    [("Asia/Tokyo", "Asia/Tokyo"), (":Asia/Tokyo", "Asia/Tokyo"), ("", "UTC"), ("<-03>3", "Etc/GMT+3")],
)
def test_the_local_zone_honours_tz(monkeypatch, setting, name):
    monkeypatch.setenv("TZ", setting)
    assert local_zone() == name


def test_the_local_zone_follows_a_computer_that_travels(monkeypatch, tmp_path):
    link = tmp_path / "localtime"
    monkeypatch.setenv("TZ", f":{link}")
    for name in ("Europe/Oslo", "Asia/Tokyo"):
        file = tmp_path / "zoneinfo" / name
        file.parent.mkdir(parents=True)
        file.touch()
        link.unlink(missing_ok=True)
        link.symlink_to(file)
        assert local_zone() == name


def test_a_tz_that_names_no_zone_is_not_taken_for_utc(monkeypatch):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    with pytest.raises(InvalidError, match="Set TZ to a name"):
        local_zone()
