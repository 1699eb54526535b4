"""Which requests a rule passes, and why the others wait."""

from decimal import Decimal as D

import pytest

from signoff_server.core.assessment import Assessment, LegValue
from signoff_server.core.rules import heeds_warnings, route
from signoff_shared.api.views import OrderWarning
from signoff_shared.policy import AgentPolicy
from tests.core.samples import risk, usage

AUTO = {"approval": "auto"}
EXITS = {"auto_exits": True}
SMALL = {"auto_under_usd": 10, "auto_daily_usd": 50}
TWO_ABOVE_40 = {"two_operators_above_usd": 40}
ADVISORY = [OrderWarning(name="twin", text="Same terms")]
GRAVE = [OrderWarning(name="no_quote", text="There is no quote", is_grave=True)]


def entry(notional, *unchecked):
    return Assessment([LegValue(D(notional), D(notional), is_exit=False)], unchecked=list(unchecked))


def closing(notional):
    return Assessment([LegValue(D(notional), D(0), is_exit=True)])


@pytest.mark.parametrize(
    ("who", "assessment", "warnings", "rule"),
    [
        (risk(AUTO), entry(99), [], "auto"),
        (risk(AUTO), entry(99), ADVISORY, "auto"),
        (risk(AUTO, desk=TWO_ABOVE_40), entry(40), [], "auto"),
        (risk(EXITS), closing(99), [], "auto_exits"),
        (risk(EXITS | SMALL), closing(5), [], "auto_exits"),  # so it spends none of the budget
        (risk(SMALL), entry("9.99"), [], "auto_under"),
        (risk(SMALL, auto_daily=usage(30, 15)), entry(5), [], "auto_under"),
    ],
)
def test_a_rule_passes_it(who, assessment, warnings, rule):
    assert route(who, assessment, warnings).rule == rule


@pytest.mark.parametrize(
    ("who", "assessment", "warnings", "why"),
    [
        (risk(), entry(1), [], "need a human's approval"),
        (risk(), closing(1), GRAVE, "need a human's approval"),
        (risk(AUTO, desk=TWO_ABOVE_40), entry("40.01"), [], "above $40.00 need two operators"),
        (risk(EXITS, desk=TWO_ABOVE_40), closing(41), [], "need two operators"),
        (risk(AUTO, is_synced=False), entry(1), [], "not yet been read"),
        (risk(AUTO), entry(1, "price collar", "daily loss"), [], "no data to check the price collar"),
        (risk(AUTO), entry(1), GRAVE, "grave warning needs a human. There is no quote (no_quote)."),
        (risk(SMALL), entry(1), GRAVE, "grave warning"),
        (risk(SMALL), entry(1), ADVISORY, "a warning needs a human: twin."),
        (risk(EXITS), closing(1), ADVISORY, "a warning needs a human: twin."),
        (risk(EXITS), entry(1), [], "need a human's approval"),
        (risk(SMALL), entry(10), [], "need a human's approval"),
        (risk(SMALL), closing(11), [], "need a human's approval"),
        (risk(SMALL, auto_daily=usage(30, 15)), entry("5.01"), [], "budget of $50.00"),
    ],
)
def test_it_waits_for_a_human(who, assessment, warnings, why):
    way = route(who, assessment, warnings)
    assert way.rule is None
    assert why in way.why


@pytest.mark.parametrize(
    ("policy", "heeds"), [({}, False), (AUTO | SMALL, False), (SMALL, True), (EXITS, True)]
)
def test_whether_advisory_warnings_can_change_the_route(policy, heeds):
    assert heeds_warnings(AgentPolicy(**policy)) is heeds
