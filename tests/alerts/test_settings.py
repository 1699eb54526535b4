"""The [alerts] table, as people type it."""

import tomllib
from datetime import UTC, datetime, time

import pytest
from pydantic import ValidationError

from signoff_server.alert_settings import Alerts
from signoff_shared.clock import ns_of
from tests.support.zones import NEW_YORK, time_zone


def read(line):
    return Alerts.model_validate(tomllib.loads(line))


@pytest.mark.parametrize(
    "typed",
    ['"22:00-07:00"', '" 22:00 – 7:00"', '"10pm-7am"', '"10 PM to 7 a.m."', '"22-7"', "[22:00:00, 07:00:00]"],
)
def test_quiet_hours_cross_midnight_in_the_local_zone(typed):
    hours = read(f"quiet_hours = {typed}").quiet_hours
    moments = [ns_of(datetime(2026, 7, 1, *each, tzinfo=UTC)) for each in ((1, 59), (2,), (10, 59), (11,))]
    with time_zone(NEW_YORK):  # four hours behind
        assert [hours.include(each) for each in moments] == [False, True, True, False]


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ('mute = "Fills, dead-man"', {"fill", "deadman"}),
        ('mute = ["loss", " MOVES"]', {"loss", "move"}),
        ('summary_at = "12am"', time(0)),
        ('summary_at = "12:30 pm"', time(12, 30)),
        ("summary_at = 17:30:00", time(17, 30)),
        ('move_percent = "10 %"', 10),
        ('move_usd = "$1,000"', 1000),
        ('amounts = "no"', False),
        ("quiet_hours = false", None),
    ],
)
def test_an_ordinary_value_is_read_as_meant(line, value):
    assert getattr(read(line), line.partition(" ")[0]) == value


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('quiet_hours = "10-7"', "morning or evening"),
        ('quiet_hours = "10:00-7am"', "morning or evening"),
        ('quiet_hours = "22:00-22:00"', "ends when it starts"),
        ('quiet_hours = "22:00-07:00 UTC"', "write it like"),
        ("summary_at = 6", "morning or evening"),
        ("summary_at = 17.30", "in quotes"),
        ('summary_at = "25:00"', "no such time"),
        ('mute = ["filled"]', "Did you mean fill"),
        ("move_percent = 0.05", "greater than or equal to 1"),
    ],
)
def test_a_doubtful_one_is_refused(line, cause):
    with pytest.raises(ValidationError, match=cause):
        read(line)
