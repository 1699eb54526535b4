from dataclasses import replace
from decimal import Decimal
from unittest.mock import AsyncMock

from signoff_server.core.market import PriceRange
from tests.support.rig import EVENT, PERP
from tests.tools.connection import pick
from tests.tools.contract import CONTRACT

# What is changed in a good order, and what the refusal must say.
MISTAKES = [
    *[(EVENT, {"count": count}, "count") for count in (True, "5.5", 5.5, "NaN", "Infinity", "1e3", "1,000")],
    *[(EVENT, {"count": count}, "count") for count in (0, -5, "five", [5], 10**30, "9" * 5000)],
    (EVENT, {"count": None}, "count is missing"),
    (EVENT, {"price_pip": 6200}, "Did you mean price_pips?"),
    (EVENT, {"reduce_onyl": None}, "Did you mean reduce_only?"),
    (EVENT, {"price_pips": 0.62}, "If you mean $0.62, send 6200"),
    (EVENT, {"price_pips": "0.62"}, "send 6200"),
    (EVENT, {"price_pips": 62.5}, "whole number of pips"),
    (EVENT, {"price_pips": "0." + "3" * 60}, "whole number of pips"),
    (EVENT, {"price_pips": True}, "price_pips"),
    *[(EVENT, {"price_pips": price}, "from 1 to 9999") for price in (0, -6200, 10_000, 620_000)],
    (EVENT, {"price_pips": None}, "a limit order needs one"),
    (EVENT, {"order_type": "market"}, "a market order has none"),
    (EVENT, {"max_cost": 5_000_000}, "only to a market buy"),
    (EVENT, {"order_type": "market", "price_pips": None, "max_cost": 5}, "check its units"),
    (EVENT, {"side": "long"}, "'yes' or 'no'"),
    (EVENT, {"side": True}, "side"),
    (EVENT, {"tif": "day"}, "takes no day order"),
    (EVENT, {"post_only": "maybe"}, "post_only"),
    (EVENT, {"post_only": True, "tif": "ioc"}, "post-only"),
    (EVENT, {"sub_account_id": 1}, "sub-account 0"),
    (PERP, {"price_pips": 41.25}, "If you mean $41.25, send 4125"),
    (PERP, {"price_pips": 4125.5}, "round it: 4125 is $41.25"),
    (PERP, {"price_pips": -4.5}, "If you mean -$4.50, send -450"),
    (PERP, {"price_pips": 4125, "sub_account_id": 0}, "sub-account 1"),
    (PERP, {"price_pips": 4125, "side": "no"}, "only the side yes"),
    (PERP, {"price_pips": None, "order_type": "market"}, "only limit orders"),
    ("GOLD-RFQ", {"price_pips": None, "order_type": "market"}, "these tools cannot trade it"),
]


async def test_a_mistaken_order_is_refused_by_name_and_changes_nothing(rig, connect):
    agent = await connect(approval="auto")
    good = await agent.staged()
    for symbol, changes, advice in MISTAKES:
        problem = await agent.refused(
            "invalid_argument", "stage_order", **await agent.order(symbol, **changes)
        )
        assert advice in f"{problem['error']} {problem['hint']}", (changes, problem)
        _, is_error = await agent.call("place_order", **good | await agent.order(symbol, **changes))
        assert is_error, changes
    assert rig.received() == []
    assert (await agent.ok("list_requests"))["requests"] == []
    assert (await agent.ok("place_order", **good))["status"] == "accepted_fully_filled"


async def test_sloppy_spellings_are_the_same_order(rig, connect):
    agent = await connect(approval="auto")
    clean = await agent.order(count=5, tif="gtc", sub_account_id=0, reduce_only=False)
    sloppy = {
        "instrument_id": str(clean["instrument_id"]),
        "side": "YES",
        "action": " Buy",
        "count": "5",
        "price_pips": 6300.0,
        "order_type": None,
        "max_cost": None,
        "tif": "",
        "post_only": "false",
        "stp_qualifier": None,
    }
    for staged, placed in ((sloppy, clean), (clean, sloppy)):
        token = (await agent.ok("stage_order", **staged))["confirm_token"]
        result = await agent.ok("place_order", **placed, confirm_token=token, client_order_id=None)
        assert pick(result, "side", "action", "count", "price_pips") == ("yes", "buy", 5, 6300)
    assert [(o.terms.count, o.terms.limit_price) for o in rig.received()] == [(5, Decimal("0.63"))] * 2

    numbered = await agent.place(client_order_id=17)
    assert (await agent.ok("get_request", client_order_id="17", wait_s="0.5"))["order"] == numbered["order"]


async def test_wrong_units_are_valued_exactly_or_refused(rig, connect):
    agent = await connect(approval="auto")
    cents_as_pips = await agent.stage(price_pips=62)
    assert "at $0.0062 or better" in cents_as_pips["summary"]
    assert "far_from_market" in [warning["name"] for warning in cents_as_pips["warnings"]]

    notional_as_count = await agent.staged(count=6_300_000)
    problem = await agent.refused("order_notional_exceeded", "place_order", **notional_as_count)
    assert problem["details"] == {"cap_uusdc": 100_000_000, "value_uusdc": 3_969_000_000_000}
    await agent.refused("invalid_count", "stage_order", **await agent.order(count=2**62))
    await agent.refused("invalid_price", "stage_order", **await agent.order(PERP, price_pips=2**62))

    dollars_as_ticks = await agent.stage(PERP, count=1, price_pips=41)
    assert "at $0.41 or better" in dollars_as_ticks["summary"]
    assert "far_from_market" in [warning["name"] for warning in dollars_as_ticks["warnings"]]
    for price in (0, -500):  # no price makes a perp look small
        assert (await agent.stage(PERP, count=2, price_pips=price))["notional_uusdc"] == 82_500_000
    assert rig.received() == []


async def test_a_price_off_a_coarse_tick_is_answered_in_pips(rig, connect, monkeypatch):
    agent = await connect()
    cent = Decimal("0.01")
    coarse = replace(await rig.venue.market(EVENT), prices=(PriceRange(cent, 1 - cent, cent),))
    monkeypatch.setattr(rig.venue, "market", AsyncMock(return_value=coarse))
    spec = (await agent.ok("get_contract_spec", instrument_id=await rig.instrument_id()))["spec"]
    assert spec["price_ranges"] == [{"min_pips": 100, "max_pips": 9900, "step_pips": 100}]
    cents = await agent.refused("invalid_price", "stage_order", **await agent.order(price_pips=62))
    assert "If you mean $0.62, send 6200" in cents["hint"]
    off_tick = await agent.refused("invalid_price", "stage_order", **await agent.order(price_pips=6250))
    assert pick(off_tick["details"], "nearest_below_pips", "nearest_above_pips") == (6200, 6300)


async def test_every_tool_refuses_an_argument_that_it_does_not_know(connect):
    agent = await connect()
    for name in CONTRACT:
        problem = await agent.refused("invalid_argument", name, **{"x\x1b" * 5000: 1})
        assert len(str(problem)) < 1500
        assert "\x1b" not in problem["error"]
    assert "get_fills?" in await agent.unknown("get_fils")


async def test_mistakes_in_reads_say_what_to_do(rig, connect):
    agent = await connect()
    event, perp = [{"instrument_id": await rig.instrument_id(symbol)} for symbol in (EVENT, PERP)]
    for code, name, arguments, advice in [
        ("not_found", "get_market", {"instrument_id": 2**63 - 1}, "List the markets"),
        ("invalid_argument", "get_market", {"instrument_id": EVENT}, "must be a number"),
        ("invalid_argument", "get_orderbook", {**event, "depth": 51}, "50"),
        ("invalid_argument", "get_candles", {**event, "from": 1_772_000_000_000}, "not milliseconds"),
        ("invalid_argument", "get_candles", {**event, "from": 2, "to": 1}, "later than"),
        ("invalid_argument", "get_candles", {**event, "resolution": "1M"}, "month"),
        ("invalid_argument", "get_candles", {**perp, "side": "no"}, "only the side yes"),
        ("invalid_argument", "stage_order", await agent.order(rationale="Why"), "rationale to place_order"),
        ("invalid_argument", "get_funding", event, "only a perp"),
        ("invalid_argument", "get_trades", {**event, "cursor": "nonsense"}, "cursor"),
        ("invalid_argument", "list_markets", {"cursor": "nonsense"}, "cursor"),
        ("invalid_argument", "get_fills", {"cursor": "requests-3"}, "next_cursor"),
        ("not_found", "get_ercot_prices", {"point": "HB_MARS"}, "HB_NORTH"),
        ("invalid_argument", "get_request", {}, "pending_id or a client_order_id"),
        ("invalid_argument", "get_request", {"pending_id": 1, "wait_s": 51}, "50"),
        ("invalid_argument", "get_request", {"pending_id": 1, "wait_s": True}, "wait_s"),
        ("not_found", "withdraw_request", {"pending_id": 2**63 - 1}, "list_requests"),
        ("order_not_found", "cancel_order", {"order_id": 2**63 - 1}, "get_open_orders"),
        ("invalid_argument", "set_deadman", {"ttl_ms": 30}, "milliseconds"),
    ]:
        problem = await agent.refused(code, name, **arguments)
        assert advice in f"{problem['error']} {problem['hint']}", problem
    await agent.ok("get_funding_payments", since_boundary_ns=2**63 - 1)
