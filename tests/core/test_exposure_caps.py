"""An agent's own caps on loss and exposure, and an account's on one event, worked by hand."""

from dataclasses import replace
from decimal import Decimal as D

import pytest

from signoff_server.core.events import Stake, at_stake
from signoff_server.core.limits import EventExposure, assess, day_over_accounts
from signoff_server.core.marks import Bounds, Mark, Pricing
from tests.core.samples import FREE, NOW, PERP, PERP_BOOK, candidate, exposure, nums, risk


def counted(market, status, count, price, mark, side="yes", order_id=None):
    stake = Stake(status, "ann", 1, market.ref, None, False, side, *nums(count, price), order_id=order_id)
    pricing = mark and Pricing(Bounds.exactly(D(mark)), NOW, Mark(D(mark), "book", NOW, None))
    return at_stake(stake, market.payoff, pricing)


def outcome(result):
    return [refusal.code for refusal in result.breaches] + result.unchecked


@pytest.mark.parametrize(
    ("market", "stake", "usd", "may_be_more"),
    [
        (FREE, ("held", 100, "0.60", "0.20"), 60, False),
        (FREE, ("held", 100, "0.60", "0.75"), 75, False),
        (FREE, ("held", 100, "0.40", "0.30", "no"), 70, False),
        (FREE, ("held", 100, "0.60", None), 100, False),
        (FREE, ("held", 100, None, "0.20"), 20, False),
        (FREE, ("resting", 100, "0.30", "0.75"), 30, False),
        (PERP, ("held", 3, "50", "40"), 300, False),  # a contract is 2 units
        (PERP, ("held", 3, "50", "60"), 360, False),
        (PERP, ("held", 3, "-25", "-20"), 150, False),
        (PERP, ("waiting", 3, "0", "1"), 60, False),  # at the floor of $10
        (PERP, ("resting", 3, "45", "50"), 300, False),
        (PERP, ("held", 3, "50", None), 300, True),
    ],
)
def test_what_a_stake_counts_for(market, stake, usd, may_be_more):
    found = counted(market, *stake)
    assert (found.usd, found.may_be_more) == (usd, may_be_more)


LONG = exposure(PERP, ann=1)


@pytest.mark.parametrize(
    ("cap", "legs", "expected"),
    [
        (100, [candidate("buy 20 yes 0.50")], []),
        (100, [candidate("buy 21 yes 0.50")], ["exposure_exceeded"]),
        (100, [candidate("buy 20 yes 0.50"), candidate("buy 1 no 0.50")], ["exposure_exceeded"]),
        (100, [candidate("buy 80 yes 0.50", replaces_order_id=9)], []),
        (100, [candidate("buy 81 yes 0.50", replaces_order_id=9)], ["exposure_exceeded"]),
        (0, [candidate("sell 100 yes 0.50", exposure(ann=100))], []),
        (0, [candidate("sell 100 yes 0.50", exposure(bob=100))], []),
        (0, [candidate("sell 1 yes 50", LONG, PERP_BOOK, reduce_only=True)], []),
        (190, [candidate("sell 1 yes 50", LONG, PERP_BOOK)], []),
        (189, [candidate("sell 1 yes 50", LONG, PERP_BOOK)], ["exposure_exceeded"]),
    ],
)
def test_the_exposure_cap_with_60_held_and_30_resting(cap, legs, expected):
    stakes = [
        counted(FREE, "held", 100, "0.60", "0.5"),
        counted(FREE, "resting", 100, "0.30", "0.5", order_id=9),
    ]
    assert (
        outcome(assess(risk({"max_exposure_usd": cap}, own_stakes=stakes), legs, may_park=True)) == expected
    )


def test_a_margined_position_with_no_mark_is_decided_only_if_its_cost_is_too_much():
    stakes, legs = [counted(PERP, "held", 1, "50", None)], [candidate("buy 10 yes 0.50")]
    for cap, expected in ((105, ["exposure cap"]), (104, ["exposure_exceeded", "exposure cap"])):
        who = risk({"max_exposure_usd": cap}, own_stakes=stakes)
        assert outcome(assess(who, legs, may_park=True)) == expected


@pytest.mark.parametrize(
    ("orders", "expected"),
    [
        ({1: "buy 40 yes 0.50"}, []),
        ({1: "buy 41 no 0.50"}, ["event_exposure_exceeded"]),
        ({1: "buy 20 yes 0.50", 2: "buy 21 yes 0.50"}, ["event_exposure_exceeded"]),
        ({1: "buy 40 yes 0.50", 3: "buy 200 yes 0.50"}, []),
        ({1: "sell 100 yes 0.50"}, []),
    ],
)
@pytest.mark.parametrize("agent", ["ann", "operator:bo"])
def test_a_cap_of_100_on_an_event_that_has_80(agent, orders, expected):
    events = {1: EventExposure("FED", D(80)), 2: EventExposure("FED", D(80)), 3: EventExposure("BTC", D(0))}
    legs = [candidate(text, exposure(bob=100), instrument_id=id_) for id_, text in orders.items()]
    who = risk(account={"max_event_usd": 100}, agent=agent)
    assert outcome(assess(who, legs, events, may_park=True)) == expected


def test_the_cap_on_an_event_is_unchecked_until_the_account_is_read():
    who, events = risk(account={"max_event_usd": 100}), {1: EventExposure("FED", D(0))}
    for state, held in ((replace(who, is_synced=False), exposure()), (who, exposure(at_venue=None))):
        result = assess(state, [candidate("buy 1 yes 0.50", held)], events, may_park=True)
        assert outcome(result) == ["cap on one event"]


@pytest.mark.parametrize(
    ("low", "high", "expected", "shown"),
    [
        ("5", "5", [], 0),
        ("-49.99", "-49.99", [], D("49.99")),
        ("-50", "-50", ["daily_loss_exceeded"], 50),
        ("-49", "30", [], None),
        ("-50", "-49", ["daily loss"], None),
        ("-Infinity", "-50", ["daily_loss_exceeded"], None),
    ],
)
def test_an_agents_loss_against_its_cap_of_50(low, high, expected, shown):
    who = risk({"max_daily_loss_usd": 50}, own_day_pnl=Bounds(*nums(low, high)))
    result = assess(who, [candidate("buy 10 yes 0.50")], may_park=True)
    assert outcome(result) == expected
    assert [use.after for use in result.uses if use.label == "Agent's loss"] == [shown]
    assert outcome(assess(who, [candidate("sell 10 yes 0.50", exposure(ann=10))], may_park=True)) == []


@pytest.mark.parametrize(
    ("days", "usd"),
    [
        ([("live", -60), ("live", 25)], -35),
        ([("paper", -60), ("paper", 25)], -35),
        ([("live", -60), ("paper", 25)], -60),
        ([("live", -10), ("paper", -25)], -35),
    ],
)
def test_a_day_over_several_accounts(days, usd):
    assert day_over_accounts([(mode, Bounds.exactly(D(pnl))) for mode, pnl in days]).exact == usd
