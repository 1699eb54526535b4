"""Each limit at its edge: the last order that passes, and the first that does not."""

from dataclasses import astuple, replace
from decimal import Decimal as D

import pytest

from signoff_server.core.limits import admission_breach, assess
from signoff_server.core.market import Quote, RfqSample
from signoff_server.core.marks import Bounds, price_from
from signoff_shared.api.views import HaltView
from signoff_shared.clock import SECOND_NS
from signoff_shared.policy import Scope
from tests.core.samples import (
    FREE,
    NOW,
    PERP,
    PERP_BOOK,
    RFQ,
    TIGHT,
    book,
    candidate,
    exposure,
    nums,
    risk,
    usage,
    working,
)

ENTRY = candidate("buy 100 yes 0.50")  # $50
EXIT = candidate("sell 100 yes 0.50", exposure(ann=100))
UNREAD = exposure(at_venue=None)
IN_CASH = exposure(replace(FREE, sizes_buys_in_cash=True))
ALL_SPENT = risk(
    {"max_order_usd": 0, "max_daily_usd": 0},
    {"max_daily_usd": 0, "max_position_contracts": 0, "max_position_usd": 0, "max_daily_loss_usd": 1},
    day_pnl=Bounds.exactly(D(-5)),
)


def breaches(who, *legs, may_park=True):
    return [refusal.code for refusal in assess(who, list(legs), may_park=may_park).breaches]


def halted(level):
    halt = HaltView(scope=Scope(), level=level, outside_too=False, by="op", reason="", since_ns=0)
    return risk(halt=halt)


def aged(seconds):
    return replace(TIGHT, as_of_ns=NOW - seconds * SECOND_NS)


def rfq(age_s):
    sample = RfqSample(D(49), D(51), NOW - age_s * SECOND_NS, NOW)
    return candidate("buy 0.5 yes 50", exposure(RFQ), book("|", venue_mark=D(50), rfq=sample))


@pytest.mark.parametrize(
    ("whose", "name", "enough", "state", "code"),
    [
        ("policy", "max_order_usd", 50, {}, "order_notional_exceeded"),
        ("policy", "max_daily_usd", 80, {"daily": usage(20, 10)}, "daily_notional_exceeded"),
        ("account", "max_daily_usd", 80, {"account_daily": usage(20, 10)}, "account_daily_exceeded"),
        (
            "desk",
            "max_live_daily_usd",
            80,
            {"live_daily": usage(20, 10), "mode": "live"},
            "live_daily_exceeded",
        ),
        ("account", "max_position_usd", 50, {}, "position_limit_exceeded"),
        ("account", "max_position_contracts", 100, {}, "position_limit_exceeded"),
    ],
)
def test_a_cap_may_be_reached_and_not_passed(whose, name, enough, state, code):
    least = D("0.000000001" if name == "max_position_contracts" else "0.000001")
    assert breaches(risk(**{whose: {name: enough}}, **state), ENTRY) == []
    assert breaches(risk(**{whose: {name: enough - least}}, **state), ENTRY) == [code]


@pytest.mark.parametrize(
    ("who", "leg", "codes"),
    [
        (halted("halted"), ENTRY, ["trading_halted"]),
        (halted("halted"), EXIT, ["trading_halted"]),
        (halted("reduce_only"), ENTRY, ["reduce_only_state"]),
        (halted("reduce_only"), EXIT, []),
        (halted("reduce_only"), candidate("sell 2 yes 0.50", exposure(ann=1, bob=1)), ["reduce_only_state"]),
        (risk({"read_only": True}), EXIT, ["read_only"]),
        (risk(can_trade=False), EXIT, ["trading_disabled"]),
        (risk({"require_deadman": True}), ENTRY, ["deadman_required"]),
        (risk({"require_deadman": True}, armed=True), ENTRY, []),
        (risk({"allow": (1,)}), ENTRY, []),
        (risk({"allow": (2,)}), ENTRY, ["instrument_not_allowed"]),
        (risk({"allow": ()}), ENTRY, ["instrument_not_allowed"]),
        (risk(), candidate("buy 1 yes 0.50", exposure(replace(FREE, state="paused"))), ["market_closed"]),
        (risk(), rfq(30), []),
        (risk(), rfq(31), ["no_quote"]),
        (risk(), candidate("buy 0.5 yes 50", exposure(RFQ), None), ["no_quote"]),
        (risk(desk={"max_live_daily_usd": 0}), ENTRY, []),  # on paper
        (risk(desk={"max_live_daily_usd": 0}, mode="demo"), ENTRY, []),
        (ALL_SPENT, EXIT, []),
        (risk(open_orders=19), ENTRY, []),
        (risk(open_orders=20), ENTRY, ["open_orders_exceeded"]),
        (risk(), candidate("sell 99 yes 0.50", exposure(ann=100)), []),
        (risk(), candidate("sell 101 yes 0.50", exposure(ann=100)), ["insufficient_position"]),
        (risk(), candidate("sell 1 yes 0.50", UNREAD), ["venue_unavailable"]),
        (risk(), candidate("sell 1 yes 50", exposure(PERP), PERP_BOOK), []),  # it goes short
    ],
)
def test_what_is_refused(who, leg, codes):
    assert breaches(who, leg) == codes


@pytest.mark.parametrize(
    ("cap", "post_only", "codes"),
    [
        ("max_position_contracts", False, ["position_limit_exceeded"]),
        ("max_position_contracts", True, []),
        ("max_position_usd", False, []),
    ],
)
def test_a_buy_sized_in_cash_could_pass_a_cap_on_contracts(cap, post_only, codes):
    leg = candidate("buy 1 yes 0.40", IN_CASH, post_only=post_only)
    assert breaches(risk(account={cap: 1000}), leg) == codes


@pytest.mark.parametrize(
    ("owner", "replaces", "has_slot"),
    [("ann", 7, True), ("bob", 7, False), ("ann", 8, False), ("ann", None, False)],
)
def test_an_amendment_takes_the_slot_of_her_own_order(owner, replaces, has_slot):
    held = exposure(FREE, working(owner, "buy 1 yes 0.40", order_id=7), working("ann", "buy 1 yes 0.30"))
    leg = candidate("buy 1 yes 0.50", held, replaces_order_id=replaces)
    assert breaches(risk(open_orders=20), leg) == ([] if has_slot else ["open_orders_exceeded"])


@pytest.mark.parametrize(
    ("market", "quoted", "within", "beyond"),
    [
        (FREE, TIGHT, "buy 1 yes 0.55", "buy 1 yes 0.56"),
        (FREE, TIGHT, "sell 1 yes 0.45", "sell 1 yes 0.44"),
        (FREE, book("9@0.79 | 9@0.81"), "buy 1 no 0.25", "buy 1 no 0.26"),
        (PERP, PERP_BOOK, "buy 0.5 yes 52.50", "buy 0.5 yes 52.51"),
    ],
)
def test_a_collar_of_five_percent(market, quoted, within, beyond):
    who, held = risk(account={"collar_pct": 5}), exposure(market, ann=1)
    assert breaches(who, candidate(within, held, quoted)) == []
    assert breaches(who, candidate(beyond, held, quoted)) == ["price_outside_collar"]


@pytest.mark.parametrize(
    ("leg", "notional", "charge", "is_exit"),
    [
        (ENTRY, "50", "50", False),
        (EXIT, "50", "0", True),
        (candidate("sell 100 yes 0.60", exposure(ann=75, bob=25)), "60", "15", False),
        (candidate("sell 3 yes 0.55", exposure(ann=2, bob=1)), "1.65", "0.55", False),
    ],
)
def test_only_what_is_no_exit_is_charged(leg, notional, charge, is_exit):
    (value,) = assess(risk(), [leg], may_park=True).values
    assert astuple(value) == (*nums(notional, charge), is_exit)


@pytest.mark.parametrize(
    ("who", "legs", "codes"),
    [
        (risk({"max_order_usd": 50, "max_daily_usd": 100}), [ENTRY, ENTRY], []),
        (risk({"max_order_usd": 49}), [candidate("buy 1 yes 0.50"), ENTRY], ["order_notional_exceeded"]),
        (risk({"max_daily_usd": 99}), [ENTRY, ENTRY], ["daily_notional_exceeded"]),
        (risk({"max_daily_usd": 50}), [ENTRY, EXIT], []),
        (risk(open_orders=19), [ENTRY, ENTRY], ["open_orders_exceeded"]),
        (risk(), [EXIT, EXIT], ["insufficient_position"]),
        (halted("reduce_only"), [EXIT, ENTRY], ["reduce_only_state"]),
        (risk(account={"max_position_contracts": 199}), [ENTRY, ENTRY], ["position_limit_exceeded"]),
        (
            risk(account={"max_position_usd": 50}),
            [ENTRY, candidate("buy 9 yes 0.50", instrument_id=2)],
            [],
        ),
        (
            risk(account={"max_position_usd": 50}),
            [candidate("buy 9 yes 0.50", instrument_id=2), ENTRY],
            [],
        ),
    ],
)
def test_the_legs_of_a_batch_count_together(who, legs, codes):
    assert breaches(who, *legs) == codes


def bookless(before):
    """The venue has no book. It lists a price now or, if there is a mark from `before`, listed one then."""
    pricing = price_from(Quote(None, None, None, NOW), before, None if before else D("0.5"), "event")
    return replace(ENTRY, book=None, pricing=pricing)


COLLAR = {"collar_pct": 5}


@pytest.mark.parametrize(
    ("account", "leg", "unchecked"),
    [
        ({}, candidate("buy 1 yes 0.50", quoted=None), []),  # its limit is all that it can cost
        ({}, candidate("sell 1 yes 0.50", exposure(ann=1), None), []),
        ({}, candidate("sell 1 yes 0.50", exposure(bob=1), None), ["notional caps"]),
        ({}, candidate("buy 1 yes 50", exposure(PERP), None), ["notional caps"]),
        ({}, candidate("buy 1 yes 50", exposure(PERP), PERP_BOOK), []),
        (COLLAR, candidate("buy 1 yes 0.50", quoted=aged(30)), []),
        (COLLAR, candidate("buy 1 yes 0.50", quoted=aged(31)), ["price collar"]),
        (COLLAR, candidate("buy 1 yes 0.50", quoted=book("9@0.01 | 9@0.99")), ["price collar"]),
        (COLLAR, candidate("buy 1 yes 0.50", quoted=book("|", last_price=D("0.5"))), ["price collar"]),
        (COLLAR, candidate("buy 1 yes 0.50", quoted=book("9@0.4 |", last_price=D("0.5"))), []),
        (COLLAR, candidate("buy 1 yes 0.50", quoted=book("|", venue_mark=D("0.5"))), []),
        (COLLAR, bookless(None), []),
        (COLLAR, bookless(candidate("buy 1 yes 0.50", quoted=aged(1)).pricing.mark), ["price collar"]),
        ({}, candidate("buy 1 yes 0.50", UNREAD), []),
        ({"max_position_usd": 9}, candidate("buy 1 yes 0.50", UNREAD), ["position limit"]),
    ],
)
def test_a_limit_with_no_data_is_unchecked(account, leg, unchecked):
    result = assess(risk(account=account), [leg], may_park=True)
    assert (result.unchecked, result.breaches) == (unchecked, [])


def test_an_unread_position_blocks_an_approval():
    who = risk(account={"max_position_usd": 9})
    assert breaches(who, candidate("buy 1 yes 0.50", UNREAD), may_park=False) == ["venue_unavailable"]


@pytest.mark.parametrize(
    ("cap", "low", "high", "causes", "unchecked"),
    [
        (100, "-99.99", "-99.99", [], []),
        (100, "-100", "-100", ["Today's loss is $100.00, and the cap is $100.00."], []),
        (100, "-Infinity", "-120", ["Today's loss is at least $120.00, and the cap is $100.00."], []),
        (100, "-100", "-99", [], ["daily loss"]),
        (100, "-99", "Infinity", [], []),
        (100, "150", "150", [], []),
        (0, "0", "0", [], []),
        (0, "-0.01", "-0.01", ["Today's loss is $0.01, and the cap is $0.00."], []),
    ],
)
def test_the_daily_loss(cap, low, high, causes, unchecked):
    who = risk(account={"max_daily_loss_usd": cap}, day_pnl=Bounds(*nums(low, high)))
    result = assess(who, [ENTRY], may_park=True)
    assert ([refusal.cause for refusal in result.breaches], result.unchecked) == (causes, unchecked)


def test_the_ticket_gets_each_cap_before_and_after():
    who = risk(account={"max_position_contracts": 120, "max_position_usd": 500}, daily=usage(960, 10))
    result = assess(who, [candidate("buy 100 yes 0.50", exposure(bob=40))], may_park=True)
    assert [(use.label, use.before, use.after, use.cap, use.in_usd) for use in result.uses] == [
        ("Position", 40, 140, 120, False),
        ("Position value", 20, 70, 500, True),
        ("Order size", None, 50, 100, True),
        ("Agent's day", 970, 1020, 1000, True),
        ("Open orders", 0, 1, 20, False),
    ]
    assert [(refusal.cause, refusal.details) for refusal in result.breaches] == [
        ("Position would be 140, and the cap is 120.", {"cap": "120", "value": "140", "before": "40"}),
        (
            "Agent's day would be $1,020.00, and the cap is $1,000.00.",
            {"cap_usd": "1000", "value_usd": "1020", "before_usd": "970"},
        ),
    ]


def test_the_state_is_the_halts_level():
    assert (risk().state, halted("reduce_only").state) == ("trading", "reduce_only")


def test_a_halt_is_the_first_reason_given():
    held = exposure(replace(FREE, state="closed"), ann=4)
    result = assess(halted("halted"), [candidate("sell 9 yes 0.50", held)], may_park=True)
    assert [refusal.cause for refusal in result.breaches] == [
        "A halt is in force on all trading.",
        "The market is closed.",
        "The order sells 9 YES, and the account has 4 that no other order is selling.",
    ]


@pytest.mark.parametrize(
    ("writes", "waiting", "will_wait", "refused"),
    [
        (119, 19, True, None),
        (120, 0, False, ("rate_limited", 120, 121)),
        (125, 0, False, ("rate_limited", 120, 126)),
        (0, 20, True, ("too_many_waiting", 20, 21)),
        (0, 25, True, ("too_many_waiting", 20, 26)),
        (0, 20, False, None),
    ],
)
def test_making_a_request_at_all(writes, waiting, will_wait, refused):
    breach = admission_breach(risk(writes_this_minute=writes, waiting=waiting), will_wait=will_wait)
    assert (breach and (breach.code, breach.details["cap"], breach.details["value"])) == refused
